#include "compile/debug_info.h"

#include <dwarf.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define MAX_SIZE GIB
#define MAX_NODES 200000

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

int debug_info_open(struct debug_info *info, const struct blob *library, struct error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, start_libelf);
	*info = (struct debug_info){.elf = elf_memory(library->data, library->size)};
	info->dwarf = dwarf_begin_elf(info->elf, DWARF_C_READ, NULL);
	Dwarf_CU *unit = NULL;
	if (dwarf_get_units(info->dwarf, NULL, &unit, NULL, NULL, &info->unit, NULL) == 0)
		return 0;
	error_format(error, "cannot read the compiler's debug information: %s", dwarf_errmsg(-1));
	debug_info_close(info);
	return -EINVAL;
}

void debug_info_close(struct debug_info *info)
{
	dwarf_end(info->dwarf);
	elf_end(info->elf);
}

bool debug_info_find(struct debug_info *info, const char *name, Dwarf_Die *variable)
{
	for (int rc = dwarf_child(&info->unit, variable); rc == 0;
	     rc = dwarf_siblingof(variable, variable)) {
		const char *found = dwarf_diename(variable);
		if (dwarf_tag(variable) == DW_TAG_variable && found != NULL &&
		    strcmp(found, name) == 0)
			return true;
	}
	return false;
}

bool debug_info_type(Dwarf_Die *entry, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;
	return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), type) != NULL;
}

static bool is_alias(int tag)
{
	return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
	       tag == DW_TAG_restrict_type;
}

bool debug_info_resolve(Dwarf_Die *type, Dwarf_Die *resolved)
{
	*resolved = *type;
	while (is_alias(dwarf_tag(resolved)))
		if (!debug_info_type(resolved, resolved))
			return false;
	return true;
}

bool debug_info_is_const(Dwarf_Die *type)
{
	Dwarf_Die at = *type;
	for (int tag; (tag = dwarf_tag(&at)) != DW_TAG_const_type;)
		if ((!is_alias(tag) && tag != DW_TAG_array_type) || !debug_info_type(&at, &at))
			return false;
	return true;
}

void debug_info_blame(Dwarf_Die *entry, struct error *error)
{
	const char *file = dwarf_decl_file(entry);
	int line;
	if (file != NULL && dwarf_decl_line(entry, &line) == 0)
		error_prefix(error, "%s:%d", file, line);
}

static uint64_t number(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) == 0 ? value : 0;
}

/* Compilers use the signed form for a negative number, and any other for a positive one. */
static layout_number signed_number(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Sword value;
	if (dwarf_attr(entry, name, &attribute) != NULL &&
	    (dwarf_whatform(&attribute) == DW_FORM_sdata ||
	     dwarf_whatform(&attribute) == DW_FORM_implicit_const) &&
	    dwarf_formsdata(&attribute, &value) == 0)
		return value;
	return number(entry, name);
}

static bool find_enumerator(Dwarf_Die *scope, const char *name, layout_number *value)
{
	Dwarf_Die child;
	for (int rc = dwarf_child(scope, &child); rc == 0; rc = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) == DW_TAG_enumerator &&
		    strcmp(dwarf_diename(&child), name) == 0) {
			*value = signed_number(&child, DW_AT_const_value);
			return true;
		}
		if (dwarf_tag(&child) != DW_TAG_subprogram && find_enumerator(&child, name, value))
			return true;
	}
	return false;
}

bool debug_info_find_enumerator(struct debug_info *info, const char *name, layout_number *value)
{
	return find_enumerator(&info->unit, name, value);
}

struct reader {
	struct error *error;
	size_t nodes;
	bool blamed;
};

static int refuse(struct reader *reader, const char *path, const char *problem)
{
	return error_set(reader->error, EINVAL, "%s %s", path, problem);
}

static int read_type(struct reader *reader, Dwarf_Die *type, const char *path,
		     struct layout **result);

static int read_complex(struct reader *reader, const char *path, struct layout *layout)
{
	size_t size = layout->size / 2;
	if (size != sizeof(float) && size != sizeof(double))
		return refuse(reader, path,
			      "is of a precision that the GPU lacks; write float complex or double "
			      "complex");
	layout->kind = LAYOUT_COMPLEX;
	layout->field_count = 2;
	layout->fields = memory_alloc(layout->field_count, sizeof(*layout->fields));
	struct layout part = {.kind = LAYOUT_FLOAT,
			      .name = size == sizeof(float) ? "float" : "double",
			      .size = size};
	for (size_t i = 0; i < layout->field_count; i++)
		layout->fields[i] = (struct layout_field){memory_strdup(i == 0 ? "re" : "im"),
							  layout_copy(&part), .offset = i * size};
	return 0;
}

static int read_number(struct reader *reader, Dwarf_Die *type, const char *path,
		       struct layout *layout)
{
	const char *name = dwarf_diename(type);
	uint64_t encoding = number(type, DW_AT_encoding);
	if (dwarf_hasattr(type, DW_AT_endianity))
		return refuse(reader, path,
			      "has a scalar_storage_order, which the GPU lacks; drop it, and swap "
			      "the bytes with be32toh and its kin");
	if (encoding == DW_ATE_complex_float)
		return read_complex(reader, path, layout);
	if (encoding == DW_ATE_float && layout->size != sizeof(float) &&
	    layout->size != sizeof(double))
		return error_set(reader->error, EINVAL, "%s is a %s, which the GPU lacks; write %s",
				 path, name, layout->size > sizeof(double) ? "double" : "float");

	if (encoding == DW_ATE_float)
		layout->kind = LAYOUT_FLOAT;
	else if (encoding == DW_ATE_boolean)
		layout->kind = LAYOUT_BOOL;
	else if (encoding == DW_ATE_signed || encoding == DW_ATE_signed_char)
		layout->kind = LAYOUT_SIGNED;
	else if (encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char)
		layout->kind = LAYOUT_UNSIGNED;
	else
		return refuse(reader, path,
			      "has an unsupported type; write an integer or a double");
	if (layout->size > sizeof(uint64_t))
		return refuse(reader, path, "is wider than 64 bits; write an array of uint64_t");
	layout->is_char = name != NULL && strcmp(name, "char") == 0;
	return 0;
}

static void read_enum(Dwarf_Die *type, struct layout *layout)
{
	layout->kind = LAYOUT_UNSIGNED;
	Dwarf_Die child;
	for (int rc = dwarf_child(type, &child); rc == 0; rc = dwarf_siblingof(&child, &child)) {
		layout_number value = signed_number(&child, DW_AT_const_value);
		if (value < 0)
			layout->kind = LAYOUT_SIGNED;
		layout->enumerators =
			memory_resize(layout->enumerators, layout->enumerator_count + 1,
				      sizeof(*layout->enumerators));
		layout->enumerators[layout->enumerator_count++] =
			(struct layout_enumerator){memory_strdup(dwarf_diename(&child)), value};
	}
}

/* Reads the dimension and those after it. */
static int read_array(struct reader *reader, Dwarf_Die *array, Dwarf_Die *dimension,
		      const char *path, struct layout *layout)
{
	layout->kind = LAYOUT_ARRAY;
	layout->length = dwarf_hasattr(dimension, DW_AT_upper_bound)
				 ? number(dimension, DW_AT_upper_bound) + 1
				 : number(dimension, DW_AT_count);
	if (layout->length == 0)
		return refuse(reader, path,
			      "is a flexible array, but every record has the same size; give it a "
			      "fixed length");
	int rc;
	Dwarf_Die next;
	if (dwarf_siblingof(dimension, &next) == 0) {
		layout->element = memory_alloc(1, sizeof(*layout->element));
		rc = read_array(reader, array, &next, path, layout->element);
	} else {
		REQUIRE(debug_info_type(array, &next));
		rc = read_type(reader, &next, path, &layout->element);
	}
	if (rc == 0)
		layout->size = layout->length * layout->element->size;
	return rc;
}

static void locate_member(Dwarf_Die *member, struct layout_field *field)
{
	/* GCC leaves the location out for a member of a union. */
	int64_t bit = 8 * (int64_t)number(member, DW_AT_data_member_location) +
		      (int64_t)number(member, DW_AT_data_bit_offset);
	field->bit_width = (unsigned)number(member, DW_AT_bit_size);
	if (dwarf_hasattr(member, DW_AT_bit_offset)) {
		/* This counts down from the top of a storage unit, and is negative when a packed
		 * field sticks out of it. */
		uint64_t unit = number(member, DW_AT_byte_size);
		bit += 8 * (int64_t)(unit != 0 ? unit : field->type->size) -
		       (int64_t)number(member, DW_AT_bit_offset) - field->bit_width;
	}
	field->offset = (size_t)bit / 8;
	field->bit_offset = (unsigned)(bit % 8);
}

static int read_member(struct reader *reader, Dwarf_Die *member, const char *parent,
		       struct layout_field *field)
{
	const char *name = dwarf_diename(member);
	*field = (struct layout_field){.name = name != NULL ? memory_strdup(name) : NULL};
	char *path = name != NULL ? memory_printf("%s.%s", parent, name) : memory_strdup(parent);
	Dwarf_Die type;
	REQUIRE(debug_info_type(member, &type));
	int rc = read_type(reader, &type, path, &field->type);
	free(path);
	if (rc == 0) {
		locate_member(member, field);
		field->type->is_big_endian &= field->bit_width == 0;
	} else if (!reader->blamed) {
		debug_info_blame(member, reader->error);
		reader->blamed = true;
	}
	return rc;
}

static int read_members(struct reader *reader, Dwarf_Die *type, const char *path,
			struct layout *layout)
{
	layout->kind = dwarf_tag(type) == DW_TAG_union_type ? LAYOUT_UNION : LAYOUT_STRUCT;
	if (dwarf_hasattr(type, DW_AT_declaration))
		return error_set(
			reader->error, EINVAL,
			"%s is a %s, which is never defined; define it before the function", path,
			layout->name);
	Dwarf_Die child;
	for (int end = dwarf_child(type, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
		bool is_filler =
			dwarf_diename(&child) == NULL && dwarf_hasattr(&child, DW_AT_bit_size);
		if (dwarf_tag(&child) != DW_TAG_member || is_filler)
			continue;
		layout->fields = memory_resize(layout->fields, layout->field_count + 1,
					       sizeof(*layout->fields));
		int rc = read_member(reader, &child, path, &layout->fields[layout->field_count++]);
		if (rc < 0)
			return rc;
	}
	if (layout->field_count == 0)
		return refuse(reader, path, "is empty; give it a field, or leave it out");
	return 0;
}

static char *read_name(Dwarf_Die *type)
{
	Dwarf_Die at = *type;
	while (is_alias(dwarf_tag(&at)) && dwarf_tag(&at) != DW_TAG_typedef)
		REQUIRE(debug_info_type(&at, &at));
	const char *name = dwarf_diename(&at);
	if (name == NULL)
		return NULL;
	/* GCC says "complex float", and Clang "complex". */
	if (number(&at, DW_AT_encoding) == DW_ATE_complex_float)
		return memory_strdup(dwarf_bytesize(&at) == 2 * sizeof(float) ? "float _Complex"
									      : "double _Complex");
	switch (dwarf_tag(&at)) {
	case DW_TAG_structure_type:
		return memory_printf("struct %s", name);
	case DW_TAG_union_type:
		return memory_printf("union %s", name);
	case DW_TAG_enumeration_type:
		return memory_printf("enum %s", name);
	default:
		return memory_strdup(name);
	}
}

/* Only the name of a typedef tells. */
static bool is_named_big_endian(Dwarf_Die *type, size_t size)
{
	char wanted[32];
	snprintf(wanted, sizeof(wanted), "__be%zu", 8 * size);
	for (Dwarf_Die at = *type; is_alias(dwarf_tag(&at));) {
		if (dwarf_tag(&at) == DW_TAG_typedef && strcmp(dwarf_diename(&at), wanted) == 0)
			return true;
		REQUIRE(debug_info_type(&at, &at));
	}
	return false;
}

static int read_resolved(struct reader *reader, Dwarf_Die *type, const char *path,
			 struct layout *layout)
{
	Dwarf_Die dimension;
	switch (dwarf_tag(type)) {
	case DW_TAG_base_type:
		return read_number(reader, type, path, layout);
	case DW_TAG_enumeration_type:
		read_enum(type, layout);
		return 0;
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		return read_members(reader, type, path, layout);
	case DW_TAG_array_type:
		if (dwarf_hasattr(type, DW_AT_GNU_vector) || dwarf_child(type, &dimension) != 0)
			return refuse(reader, path, "is a vector type; write a plain array");
		return read_array(reader, type, &dimension, path, layout);
	case DW_TAG_pointer_type:
		return refuse(reader, path,
			      "is a pointer, which means nothing in another process or on the GPU; "
			      "write an array of fixed length, or an index");
	default:
		return refuse(
			reader, path,
			"has an unsupported type; write a plain integer, float, array or struct");
	}
}

static int read_type(struct reader *reader, Dwarf_Die *type, const char *path,
		     struct layout **result)
{
	struct layout *layout = *result = memory_alloc(1, sizeof(*layout));
	Dwarf_Die resolved;
	if (!debug_info_resolve(type, &resolved))
		return refuse(reader, path, "is void; name the record's own type");
	if (++reader->nodes > MAX_NODES)
		return refuse(reader, path, "is one field too many; gather fields into arrays");
	layout->name = read_name(type);
	layout->size = number(&resolved, DW_AT_byte_size);
	int rc = read_resolved(reader, &resolved, path, layout);
	layout->is_big_endian = layout->kind == LAYOUT_UNSIGNED && layout->size > 1 &&
				is_named_big_endian(type, layout->size);
	if (rc == 0 && layout->size > MAX_SIZE)
		return error_set(reader->error, EINVAL, "%s takes %s, and the limit is %s", path,
				 text_size(layout->size).text, text_size(MAX_SIZE).text);
	return rc;
}

int debug_info_layout(Dwarf_Die *type, const char *name, struct layout **layout,
		      struct error *error)
{
	struct reader reader = {.error = error};
	return read_type(&reader, type, name, layout);
}
