#include "layout/json.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/number.h"

#define MAX_SIZE ((json_int_t)GIB)

static const char *const kinds[] = {
	[LAYOUT_BOOL] = "bool",     [LAYOUT_SIGNED] = "signed",   [LAYOUT_UNSIGNED] = "unsigned",
	[LAYOUT_FLOAT] = "float",   [LAYOUT_COMPLEX] = "complex", [LAYOUT_ARRAY] = "array",
	[LAYOUT_STRUCT] = "struct", [LAYOUT_UNION] = "union",
};

static json_t *name_to_json(const char *name)
{
	return name != NULL ? json_text(name) : NULL;
}

static json_t *fields_to_json(const struct layout *layout)
{
	json_t *fields = layout->field_count > 0 ? json_array() : NULL;
	for (size_t i = 0; i < layout->field_count; i++) {
		const struct layout_field *field = &layout->fields[i];
		json_t *bits = field->bit_width > 0
				       ? json_pack("[ii]", field->bit_offset, field->bit_width)
				       : NULL;
		json_array_append_new(fields,
				      json_pack("{so*sIso*so}", "name", name_to_json(field->name),
						"offset", (json_int_t)field->offset, "bits", bits,
						"type", layout_to_json(field->type)));
	}
	return fields;
}

/* The values are text, because Jansson's integers end at 2^63. */
static json_t *enumerators_to_json(const struct layout *layout)
{
	json_t *all = layout->enumerator_count > 0 ? json_array() : NULL;
	for (size_t i = 0; i < layout->enumerator_count; i++)
		json_array_append_new(
			all, json_pack("[oo]", json_text(layout->enumerators[i].name),
				       json_sprintf("%.0Lf", layout->enumerators[i].value)));
	return all;
}

json_t *layout_to_json(const struct layout *layout)
{
	return json_pack("{ss so* sI so* so* so* so* so*}", "kind", kinds[layout->kind], "name",
			 name_to_json(layout->name), "size", (json_int_t)layout->size, "char",
			 layout->is_char ? json_true() : NULL, "big_endian",
			 layout->is_big_endian ? json_true() : NULL, "enumerators",
			 enumerators_to_json(layout), "element",
			 layout->element != NULL ? layout_to_json(layout->element) : NULL, "fields",
			 fields_to_json(layout));
}

/* Names go unquoted to terminals, and into the headers of CSV and .npy files. */
static bool read_name(const char *text, char **name)
{
	if (text == NULL)
		return true;
	*name = memory_strdup(text);
	for (const unsigned char *at = (const unsigned char *)text; *at != '\0'; at++) {
		if (*at < 128 && !isalnum(*at) && strchr("_$ .", *at) == NULL)
			return false;
	}
	return text[0] != '\0';
}

static bool is_integer(const struct layout *layout)
{
	return layout->kind <= LAYOUT_UNSIGNED;
}

static bool read_field(json_t *json, size_t room, struct layout_field *field)
{
	const char *name = NULL;
	json_int_t offset = 0, first = 0, width = 0;
	json_t *type = NULL;
	if (json_unpack(json, "{s?s sI s?[II!] so!}", "name", &name, "offset", &offset, "bits",
			&first, &width, "type", &type) != 0 ||
	    !read_name(name, &field->name) || (field->type = layout_from_json(type)) == NULL)
		return false;
	json_int_t most = is_integer(field->type) && !field->type->is_big_endian
				  ? 8 * (json_int_t)field->type->size
				  : 0;
	if (offset < 0 || offset > MAX_SIZE || width < 0 || width > most || first < 0 ||
	    first > (width > 0 ? 7 : 0))
		return false;
	field->offset = (size_t)offset;
	field->bit_offset = (unsigned)first;
	field->bit_width = (unsigned)width;
	return (name != NULL || layout_has_members(field->type)) && layout_field_end(field) <= room;
}

static bool read_fields(json_t *all, struct layout *layout)
{
	layout->fields = memory_alloc(json_array_size(all), sizeof(*layout->fields));
	for (size_t i = 0, end = 0; i < json_array_size(all); i++) {
		struct layout_field *field = &layout->fields[layout->field_count++];
		if (!read_field(json_array_get(all, i), layout->size, field))
			return false;
		size_t bit = 8 * field->offset + field->bit_offset;
		if (layout->kind == LAYOUT_UNION ? bit != 0 : bit < end)
			return false;
		end = bit + (field->bit_width > 0 ? field->bit_width : 8 * field->type->size);
	}
	return true;
}

static bool read_enumerators(json_t *all, struct layout *layout)
{
	layout->enumerators = memory_alloc(json_array_size(all), sizeof(*layout->enumerators));
	for (size_t i = 0; i < json_array_size(all); i++) {
		struct layout_enumerator *one = &layout->enumerators[layout->enumerator_count++];
		const char *name = NULL, *value = NULL;
		if (json_unpack(json_array_get(all, i), "[ss!]", &name, &value) != 0 ||
		    !read_name(name, &one->name) || number_parse(value, 0, &one->value) != 0)
			return false;
	}
	return true;
}

static bool is_half_of(const struct layout *complex, size_t index, const char *name)
{
	const struct layout_field *part = &complex->fields[index];
	return part->type->kind == LAYOUT_FLOAT && 2 * part->type->size == complex->size &&
	       strcmp(part->name, name) == 0;
}

static bool suits_its_kind(const struct layout *layout)
{
	if ((layout->element != NULL) != (layout->kind == LAYOUT_ARRAY) ||
	    (layout->field_count > 0) !=
		    (layout_has_members(layout) || layout_is_complex(layout)) ||
	    (layout->is_big_endian && layout->kind != LAYOUT_UNSIGNED) ||
	    (layout->is_char && (!is_integer(layout) || layout->size != 1)))
		return false;
	switch (layout->kind) {
	case LAYOUT_BOOL:
		return layout->size == 1;
	case LAYOUT_SIGNED:
	case LAYOUT_UNSIGNED:
		return layout->size <= sizeof(uint64_t) && powerof2(layout->size);
	case LAYOUT_FLOAT:
		return layout->size == sizeof(float) || layout->size == sizeof(double);
	case LAYOUT_COMPLEX:
		return layout->name != NULL && layout->field_count == 2 &&
		       is_half_of(layout, 0, "re") && is_half_of(layout, 1, "im");
	case LAYOUT_ARRAY:
		return layout->size % layout->element->size == 0;
	default:
		return true;
	}
}

static bool read_layout(json_t *json, struct layout *layout)
{
	const char *kind = NULL, *name = NULL;
	json_int_t size = 0;
	int is_char = false, is_big_endian = false;
	json_t *enumerators = NULL, *element = NULL, *fields = NULL;
	if (json_unpack(json, "{ss s?s sI s?b s?b s?o s?o s?o!}", "kind", &kind, "name", &name,
			"size", &size, "char", &is_char, "big_endian", &is_big_endian,
			"enumerators", &enumerators, "element", &element, "fields", &fields) != 0 ||
	    size < 1 || size > MAX_SIZE)
		return false;
	size_t index = 0;
	while (index < ARRAY_LENGTH(kinds) && strcmp(kinds[index], kind) != 0)
		index++;
	if (index == ARRAY_LENGTH(kinds))
		return false;
	*layout = (struct layout){(enum layout_kind)index, .size = (size_t)size, .is_char = is_char,
				  .is_big_endian = is_big_endian};
	if (element != NULL) {
		if ((layout->element = layout_from_json(element)) == NULL)
			return false;
		layout->length = layout->size / layout->element->size;
	}
	return read_name(name, &layout->name) && read_enumerators(enumerators, layout) &&
	       read_fields(fields, layout) && suits_its_kind(layout);
}

struct layout *layout_from_json(json_t *json)
{
	struct layout *layout = memory_alloc(1, sizeof(*layout));
	if (read_layout(json, layout))
		return layout;
	layout_destroy(layout);
	return NULL;
}
