#include "layout/layout.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/writer.h"

_Static_assert(LDBL_MANT_DIG >= 64, "layout_number must hold every 64-bit integer");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are little-endian");

static char *copy_name(const char *name)
{
	return name != NULL ? memory_strdup(name) : NULL;
}

struct layout *layout_copy(const struct layout *layout)
{
	struct layout *copy = memory_alloc(1, sizeof(*copy));
	*copy = *layout;
	copy->name = copy_name(layout->name);
	copy->element = layout->element != NULL ? layout_copy(layout->element) : NULL;
	copy->fields = memory_alloc(layout->field_count, sizeof(*copy->fields));
	for (size_t i = 0; i < layout->field_count; i++) {
		copy->fields[i] = layout->fields[i];
		copy->fields[i].name = copy_name(layout->fields[i].name);
		copy->fields[i].type = layout_copy(layout->fields[i].type);
	}
	copy->enumerators = memory_alloc(layout->enumerator_count, sizeof(*copy->enumerators));
	for (size_t i = 0; i < layout->enumerator_count; i++) {
		copy->enumerators[i] = layout->enumerators[i];
		copy->enumerators[i].name = copy_name(layout->enumerators[i].name);
	}
	return copy;
}

void layout_destroy(struct layout *layout)
{
	if (layout == NULL)
		return;
	for (size_t i = 0; i < layout->field_count; i++) {
		free(layout->fields[i].name);
		layout_destroy(layout->fields[i].type);
	}
	for (size_t i = 0; i < layout->enumerator_count; i++)
		free(layout->enumerators[i].name);
	layout_destroy(layout->element);
	free(layout->enumerators);
	free(layout->fields);
	free(layout->name);
	free(layout);
}

const struct layout *layout_innermost(const struct layout *layout)
{
	while (layout->kind == LAYOUT_ARRAY)
		layout = layout->element;
	return layout;
}

char *layout_spell(const struct layout *layout)
{
	const struct layout *base = layout_innermost(layout);
	struct writer spelling;
	FILE *out = writer_open(&spelling);
	if (layout_is_complex(base) && strchr(base->name, ' ') != NULL)
		fprintf(out, "%s complex", base->fields[0].type->name);
	else if (base->name != NULL)
		fputs(base->name, out);
	else if (layout_is_scalar(base))
		fputs("enum", out);
	else
		fputs(base->kind == LAYOUT_UNION ? "union" : "struct", out);
	for (; layout != base; layout = layout->element)
		fprintf(out, "[%zu]", layout->length);
	return writer_close(&spelling);
}

size_t layout_count_bools(const struct layout *layout)
{
	if (layout->kind == LAYOUT_ARRAY)
		return layout->length * layout_count_bools(layout->element);
	size_t count = layout->kind == LAYOUT_BOOL;
	for (size_t i = 0; i < layout->field_count && layout->kind == LAYOUT_STRUCT; i++)
		if (layout->fields[i].bit_width == 0)
			count += layout_count_bools(layout->fields[i].type);
	return count;
}

size_t layout_field_end(const struct layout_field *field)
{
	if (field->bit_width == 0)
		return field->offset + field->type->size;
	return field->offset + howmany(field->bit_offset + field->bit_width, 8);
}

size_t layout_padding(const struct layout *layout)
{
	if (layout_is_scalar(layout))
		return 0;
	if (layout->kind == LAYOUT_ARRAY)
		return layout->length * layout_padding(layout->element);
	size_t padding = 0;
	size_t covered = 0;
	for (size_t i = 0; i < layout->field_count; i++) {
		const struct layout_field *field = &layout->fields[i];
		if (field->offset > covered)
			padding += field->offset - covered;
		if (layout->kind == LAYOUT_STRUCT)
			padding += layout_padding(field->type);
		covered = MAX(covered, layout_field_end(field));
	}
	return padding + layout->size - covered;
}

bool layout_has_gaps(const struct layout *layout)
{
	layout = layout_innermost(layout);
	bool found = layout_padding(layout) > 0;
	for (size_t i = 0; i < layout->field_count && !found; i++)
		found = layout->fields[i].bit_width != 0 || layout_has_gaps(layout->fields[i].type);
	return found;
}

static const char *name_of(const struct layout_field *field)
{
	return field->name != NULL ? field->name : "(anonymous)";
}

static int check_same_field(const struct layout_field *before, const struct layout_field *after,
			    const char *parent, struct error *error)
{
	char *path = memory_printf("%s.%s", parent, name_of(before));
	int rc;
	if (strcmp(name_of(before), name_of(after)) != 0)
		rc = error_set(error, EINVAL, "%s gave way to %s", path, name_of(after));
	else if (before->offset != after->offset)
		rc = error_set(error, EINVAL, "%s moved from offset %zu to %zu", path,
			       before->offset, after->offset);
	else if (before->bit_offset != after->bit_offset || before->bit_width != after->bit_width)
		rc = error_set(error, EINVAL, "%s has other bits", path);
	else
		rc = layout_check_same(before->type, after->type, path, error);
	free(path);
	return rc;
}

static bool same_outline(const struct layout *before, const struct layout *after)
{
	if (before->kind != after->kind || before->length != after->length)
		return false;
	if (before->kind == LAYOUT_ARRAY)
		return same_outline(before->element, after->element);
	return !layout_is_number(before) || before->size == after->size;
}

int layout_check_same(const struct layout *before, const struct layout *after, const char *path,
		      struct error *error)
{
	if (!same_outline(before, after)) {
		char *was = layout_spell(before);
		char *is = layout_spell(after);
		error_format(error, "%s changed from %s (%zu bytes) to %s (%zu bytes)", path, was,
			     before->size, is, after->size);
		free(is);
		free(was);
		return -EINVAL;
	}
	before = layout_innermost(before);
	after = layout_innermost(after);
	size_t common = MIN(before->field_count, after->field_count);
	for (size_t i = 0; i < common; i++) {
		int rc = check_same_field(&before->fields[i], &after->fields[i], path, error);
		if (rc < 0)
			return rc;
	}
	if (before->field_count > common)
		return error_set(error, EINVAL, "%s.%s is gone", path,
				 name_of(&before->fields[common]));
	if (after->field_count > common)
		return error_set(error, EINVAL, "%s.%s is new", path,
				 name_of(&after->fields[common]));
	if (before->size != after->size)
		return error_set(error, EINVAL, "%s changed from %zu to %zu bytes", path,
				 before->size, after->size);
	return 0;
}

struct layout_field layout_whole(const struct layout *layout)
{
	return (struct layout_field){.type = (struct layout *)layout};
}

struct layout_field layout_member(const struct layout_field *parent, size_t index)
{
	struct layout_field member = parent->type->fields[index];
	member.offset += parent->offset;
	return member;
}

struct layout_field layout_item(const struct layout_field *array, size_t index)
{
	struct layout *element = array->type->element;
	return (struct layout_field){
		.name = array->name,
		.type = element,
		.offset = array->offset + index * element->size,
	};
}

bool layout_find_member(const struct layout_field *parent, const char *name, size_t length,
			struct layout_field *member)
{
	for (size_t i = 0; i < parent->type->field_count; i++) {
		struct layout_field field = layout_member(parent, i);
		if (field.name == NULL) {
			if (layout_find_member(&field, name, length, member))
				return true;
		} else if (strlen(field.name) == length && memcmp(field.name, name, length) == 0) {
			*member = field;
			return true;
		}
	}
	return false;
}

static void visit_members(struct layout *layout, size_t offset, const char *path,
			  layout_visit_fn *visit, void *context)
{
	if (layout->kind == LAYOUT_ARRAY) {
		char *deeper = memory_printf("%s[0]", path);
		visit_members(layout->element, offset, deeper, visit, context);
		free(deeper);
	}
	for (size_t i = 0; i < layout->field_count && !layout_is_complex(layout); i++) {
		struct layout_field *member = &layout->fields[i];
		char *deeper = member->name != NULL ? memory_printf("%s.%s", path, member->name)
						    : memory_strdup(path);
		if (member->name != NULL)
			visit(context, member, offset + member->offset, deeper);
		visit_members(member->type, offset + member->offset, deeper, visit, context);
		free(deeper);
	}
}

void layout_each_member(struct layout *layout, layout_visit_fn *visit, void *context)
{
	visit_members(layout, 0, "", visit, context);
}

static unsigned width_of(const struct layout_field *field)
{
	return field->bit_width != 0 ? field->bit_width : 8 * (unsigned)field->type->size;
}

/* Wide enough for a packed 64-bit field that starts in the middle of a byte. */
typedef unsigned __int128 window;

static window mask_of(const struct layout_field *field)
{
	return (((window)1 << width_of(field)) - 1) << field->bit_offset;
}

static window load_window(const struct layout_field *field, const void *record)
{
	window bits = 0;
	memcpy(&bits, (const char *)record + field->offset,
	       layout_field_end(field) - field->offset);
	return bits;
}

/* Between a value and its bits in memory, either way. */
static uint64_t reorder(const struct layout *type, uint64_t bits)
{
	return type->is_big_endian ? __builtin_bswap64(bits) >> (64 - 8 * type->size) : bits;
}

union scalar_bits {
	uint64_t integer;
	float as_float;
	double as_double;
};

layout_number layout_read(const struct layout_field *field, const void *record)
{
	const struct layout *type = field->type;
	REQUIRE(layout_is_scalar(type));
	union scalar_bits bits = {
		(uint64_t)((load_window(field, record) & mask_of(field)) >> field->bit_offset),
	};
	if (type->kind == LAYOUT_FLOAT)
		return type->size == sizeof(float) ? bits.as_float : bits.as_double;
	if (type->kind != LAYOUT_SIGNED)
		return reorder(type, bits.integer);
	uint64_t sign = UINT64_C(1) << (width_of(field) - 1);
	return (int64_t)((bits.integer ^ sign) - sign);
}

void layout_range(const struct layout_field *field, layout_number *least, layout_number *greatest)
{
	uint64_t all_ones = UINT64_MAX >> (64 - width_of(field));
	switch (field->type->kind) {
	case LAYOUT_FLOAT:
		*greatest = field->type->size == sizeof(float) ? FLT_MAX : DBL_MAX;
		*least = -*greatest;
		break;
	case LAYOUT_SIGNED:
		*greatest = all_ones >> 1;
		*least = -*greatest - 1;
		break;
	default:
		*greatest = field->type->kind == LAYOUT_BOOL ? 1 : all_ones;
		*least = 0;
	}
}

static bool encode(const struct layout_field *field, layout_number value, union scalar_bits *bits)
{
	if (field->type->kind == LAYOUT_FLOAT && field->type->size == sizeof(float)) {
		bits->as_float = (float)value;
		return !isinf(bits->as_float) || isinf(value);
	}
	if (field->type->kind == LAYOUT_FLOAT) {
		bits->as_double = (double)value;
		return !isinf(bits->as_double) || isinf(value);
	}
	layout_number least;
	layout_number greatest;
	layout_range(field, &least, &greatest);
	if (!(value >= least && value <= greatest) || value != truncl(value))
		return false;
	bits->integer =
		value < 0 ? (uint64_t)(int64_t)value : reorder(field->type, (uint64_t)value);
	return true;
}

bool layout_write(const struct layout_field *field, void *record, layout_number value)
{
	REQUIRE(layout_is_scalar(field->type));
	union scalar_bits bits = {0};
	if (!encode(field, value, &bits))
		return false;
	window mask = mask_of(field);
	window merged = (load_window(field, record) & ~mask) |
			((window)bits.integer << field->bit_offset & mask);
	memcpy((char *)record + field->offset, &merged, layout_field_end(field) - field->offset);
	return true;
}

char layout_numpy_order(const struct layout *number)
{
	return (char)(number->size == 1 ? '|' : number->is_big_endian ? '>' : '<');
}

char layout_numpy_kind(const struct layout *number)
{
	static const char kinds[] = {
		[LAYOUT_BOOL] = 'b',  [LAYOUT_SIGNED] = 'i',  [LAYOUT_UNSIGNED] = 'u',
		[LAYOUT_FLOAT] = 'f', [LAYOUT_COMPLEX] = 'c',
	};
	REQUIRE(layout_is_number(number));
	return kinds[number->kind];
}

const char *layout_enumerator_name(const struct layout *layout, layout_number value)
{
	for (size_t i = 0; i < layout->enumerator_count; i++)
		if (layout->enumerators[i].value == value)
			return layout->enumerators[i].name;
	return NULL;
}
