/* The shape of a C type in memory, as a tree. A layout never changes once built, so any thread may
 * read it. Sizes and offsets are in bytes, and records may have any alignment. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum layout_kind {
	LAYOUT_BOOL,
	LAYOUT_SIGNED, /* An enum is one of these two, with enumerators. */
	LAYOUT_UNSIGNED,
	LAYOUT_FLOAT,
	LAYOUT_COMPLEX, /* No scalar: it has the fields re and im, both floats or both doubles. */
	LAYOUT_ARRAY,
	LAYOUT_STRUCT,
	LAYOUT_UNION,
};

/* Holds any scalar's value exactly, 64-bit integers included. */
typedef long double layout_number;

struct layout_enumerator {
	char *name;
	layout_number value;
};

/* A member of a struct or union; or any place in a record, with the offset from its start. */
struct layout_field {
	char *name; /* NULL for an anonymous struct or union, whose members count as its parent's.
		     */
	struct layout *type;
	size_t offset;
	unsigned bit_offset;   /* 0 to 7, from the least significant bit of the byte at offset. */
	unsigned bit_width;    /* 0 unless it is a bit-field. */
	bool may_lack_address; /* It lies like a plain integer, but may be a bit-field. */
};

struct layout {
	enum layout_kind kind;
	char *name; /* As C spells it: "uint8_t", "struct point". NULL if it has no name. */
	size_t size;
	bool is_char;       /* Plain char, of which an array is text. */
	bool is_big_endian; /* __be16, __be32 or __be64. */

	struct layout *element; /* Arrays. One of rank 2 is an array of arrays. */
	size_t length;

	struct layout_field *fields; /* Structs and unions, in the order declared. */
	size_t field_count;

	struct layout_enumerator *enumerators;
	size_t enumerator_count;
};

struct layout *layout_copy(const struct layout *layout);
void layout_destroy(struct layout *layout);

static inline bool layout_is_scalar(const struct layout *layout)
{
	return layout->kind <= LAYOUT_FLOAT;
}

/* A float complex, or a double complex if its size is 16. */
static inline bool layout_is_complex(const struct layout *layout)
{
	return layout->kind == LAYOUT_COMPLEX;
}

/* One value to C and to NumPy. */
static inline bool layout_is_number(const struct layout *layout)
{
	return layout_is_scalar(layout) || layout_is_complex(layout);
}

/* A struct or a union. */
static inline bool layout_has_members(const struct layout *layout)
{
	return layout->kind >= LAYOUT_STRUCT;
}

/* What an array of any rank is made of; any other layout is itself. */
const struct layout *layout_innermost(const struct layout *layout);

/* "float[4][4]", "struct point". The caller frees it. */
char *layout_spell(const struct layout *layout);

/* The bytes that no field touches, at any depth. A union counts as its largest member. */
size_t layout_padding(const struct layout *layout);

/* Whether it has padding, or bit-fields, which may leave bits unused. */
bool layout_has_gaps(const struct layout *layout);

/* The bools at any depth, but for bit-fields and those in a union. */
size_t layout_count_bools(const struct layout *layout);

/* The offset beyond the field's last byte. */
size_t layout_field_end(const struct layout_field *field);

/* Fails, naming the first difference under path, unless the two have the same fields, of the same
 * kinds, at the same offsets. The names of types do not count, so neither does byte order. */
int layout_check_same(const struct layout *before, const struct layout *after, const char *path,
		      struct error *error);

/* Places in a record: the whole of it, a member of a place, and an element of one. */
struct layout_field layout_whole(const struct layout *layout);
struct layout_field layout_member(const struct layout_field *parent, size_t index);
struct layout_field layout_item(const struct layout_field *array, size_t index);

/* Looks through anonymous members too. name need not end with a NUL. */
bool layout_find_member(const struct layout_field *parent, const char *name, size_t length,
			struct layout_field *member);

/* Visits each member that has a name in C, at any depth, in the first element of each array. offset
 * is from the start of the record, and path leads from there, as ".a[0].b" does. */
typedef void layout_visit_fn(void *context, struct layout_field *member, size_t offset,
			     const char *path);
void layout_each_member(struct layout *layout, layout_visit_fn *visit, void *context);

/* The first two letters of a number's dtype: '|', '<' or '>', and 'b', 'i', 'u', 'f' or 'c'. */
char layout_numpy_order(const struct layout *number);
char layout_numpy_kind(const struct layout *number);

/* The rest is for scalars. */
layout_number layout_read(const struct layout_field *field, const void *record);

/* A float is rounded. Returns false, and writes nothing, for a value out of range or a fraction in
 * an integer. */
bool layout_write(const struct layout_field *field, void *record, layout_number value);

/* The least and greatest finite values. */
void layout_range(const struct layout_field *field, layout_number *least, layout_number *greatest);

/* NULL if no enumerator has the value. */
const char *layout_enumerator_name(const struct layout *layout, layout_number value);
