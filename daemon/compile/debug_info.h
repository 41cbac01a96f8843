/* Reads types and variables from a library's DWARF debug information. */
#pragma once

#include <elfutils/libdw.h>

#include "base/file.h"
#include "layout/layout.h"

struct debug_info {
	Elf *elf;
	Dwarf *dwarf;
	Dwarf_Die unit;
};

/* The library must outlive info. On failure there is nothing to close. */
int debug_info_open(struct debug_info *info, const struct blob *library, struct error *error);
void debug_info_close(struct debug_info *info);

/* Finds a variable at file scope. */
bool debug_info_find(struct debug_info *info, const char *name, Dwarf_Die *variable);

/* The same for an enumerator, which a struct may hold. */
bool debug_info_find_enumerator(struct debug_info *info, const char *name, layout_number *value);

/* The type that an entry has, points to or returns; false for void. The two may be the same. */
bool debug_info_type(Dwarf_Die *entry, Dwarf_Die *type);

/* Goes through qualifiers and typedefs; false if that ends at void. The two may be the same. */
bool debug_info_resolve(Dwarf_Die *type, Dwarf_Die *resolved);

/* Looks through typedefs and arrays. */
bool debug_info_is_const(Dwarf_Die *type);

/* Puts "FILE:LINE: " before the error, if the entry has a place. */
void debug_info_blame(Dwarf_Die *entry, struct error *error);

/* Refuses, by its path from name, whatever cannot cross the wire. The caller destroys *layout,
 * after a failure too. */
int debug_info_layout(Dwarf_Die *type, const char *name, struct layout **layout,
		      struct error *error);
