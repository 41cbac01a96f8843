#include "files/npy_plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "files/match.h"
#include "files/npy_header.h"

struct npy_step {
	const struct leaf *leaf;
	size_t offset; /* In the row. */
	struct npy_scalar type;
	size_t copy; /* Bytes to copy as they are, which may span several leaves; or 0. */
};

static bool is_number(const struct npy_scalar *type)
{
	char code[32];
	int length = snprintf(code, sizeof(code), "'<%c%zu'", type->kind, type->size);
	return npy_parse_scalar(code, (size_t)length, &(struct npy_scalar){0});
}

static bool is_same_type(const struct npy_scalar *type, const struct layout *scalar)
{
	return layout_is_scalar(scalar) && !type->big_endian && type->size == scalar->size &&
	       type->kind == layout_numpy_kind(scalar);
}

/* Whether the record is nothing but values of this type, end to end. */
static bool is_made_of(const struct layout *layout, const struct npy_scalar *type)
{
	layout = layout_innermost(layout);
	if (layout->kind != LAYOUT_STRUCT)
		return is_same_type(type, layout) && !layout->is_char;
	for (size_t i = 0; i < layout->field_count; i++)
		if (layout->fields[i].bit_width != 0 || !is_made_of(layout->fields[i].type, type))
			return false;
	return layout_padding(layout) == 0;
}

static int add_step(struct npy_plan *plan, const struct leaf *leaf, size_t offset,
		    struct npy_scalar type, struct error *error)
{
	if (leaf_is_text(leaf) ? type.kind != 'S' && type.kind != 'U' : !is_number(&type))
		return error_set(error, EINVAL, "%s needs %s, not values of dtype %c%zu",
				 leaf->name, leaf_is_text(leaf) ? "text" : "integers or floats",
				 type.kind, type.size);
	bool same = leaf->place.bit_width == 0 && is_same_type(&type, leaf->place.type);
	struct npy_step *next = &plan->steps[plan->step_count];
	if (same && plan->step_count > 0 && next[-1].copy > 0 &&
	    next[-1].offset + next[-1].copy == offset &&
	    next[-1].leaf->place.offset + next[-1].copy == leaf->place.offset) {
		next[-1].copy += type.size;
	} else {
		*next = (struct npy_step){leaf, offset, type, same ? type.size : 0};
		plan->step_count++;
	}
	return 0;
}

/* A plain array has the one column over and over, width times in a row. */
static int add_steps(struct npy_plan *plan, const struct npy_columns *columns, bool is_plain,
		     const struct setting_list *mappings, struct error *error)
{
	char **names = memory_alloc(columns->count, sizeof(*names));
	for (size_t i = 0; i < columns->count; i++)
		names[i] = columns->items[i].name;
	struct match_columns offered = {names, columns->count};
	if (is_plain)
		offered = (struct match_columns){NULL, plan->row_size / plan->item_size};
	size_t *column_of = memory_alloc(plan->leaves.count, sizeof(*column_of));
	plan->steps = memory_alloc(plan->leaves.count, sizeof(*plan->steps));
	size_t found = 0;
	int rc = match_find(&plan->leaves, mappings, offered, column_of, &found, error);
	for (size_t i = 0; rc == 0 && i < plan->leaves.count; i++) {
		if (column_of[i] == MATCH_ZERO)
			continue;
		const struct npy_column *column = &columns->items[is_plain ? 0 : column_of[i]];
		size_t offset = is_plain ? column_of[i] * plan->item_size : column->offset;
		rc = add_step(plan, &plan->leaves.items[i], offset, column->type, error);
	}
	free(column_of);
	free((void *)names);
	return rc;
}

/* A row is the last axes of a plain array: those that hold one record, or else the very last. */
static size_t row_width(const struct npy_header *header, size_t values)
{
	size_t width = 1;
	size_t axis = header->rank;
	while (axis > 0 && width < values && header->shape[axis - 1] <= values)
		width *= header->shape[--axis];
	if (width == values)
		return width;
	return header->rank > 1 ? header->shape[header->rank - 1] : 1;
}

static bool has_own_dtype(const struct npy_header *header, const struct layout *layout)
{
	char *own = npy_header_descr(layout);
	bool same = layout->field_count > 0 && strlen(own) == header->descr_length &&
		    memcmp(own, header->descr, header->descr_length) == 0;
	free(own);
	return same;
}

static int plan_columns(struct npy_plan *plan, const struct npy_header *header,
			const struct npy_columns *columns, const struct layout *layout,
			const struct setting_list *mappings, struct error *error)
{
	bool is_plain = header->descr[0] != '[';
	size_t values = leaves_count(layout);
	size_t width = 1;
	if (is_plain)
		width = mappings->count > 0 && header->rank == 2 ? header->shape[1]
								 : row_width(header, values);
	if (width == 0 || width > GIB / columns->item_size ||
	    (is_plain && mappings->count == 0 && width != values))
		return error_set(
			error, EINVAL,
			"a record has %zu values, but a row of the array has %zu; reshape it "
			"to (-1, %zu), or pick columns with --column FIELD=NUMBER",
			values, width, values);
	plan->rows = header->count / width;
	plan->item_size = columns->item_size;
	plan->row_size = width * columns->item_size;
	plan->is_verbatim =
		is_plain && mappings->count == 0 && is_made_of(layout, &columns->items[0].type);
	if (plan->is_verbatim)
		return 0;
	int rc = leaves_init(&plan->leaves, layout, error);
	if (rc == 0)
		rc = match_check_mappings(&plan->leaves, mappings, error);
	return rc != 0 ? rc : add_steps(plan, columns, is_plain, mappings, error);
}

int npy_plan_init(struct npy_plan *plan, const struct npy_header *header,
		  const struct layout *layout, const struct setting_list *mappings,
		  struct error *error)
{
	*plan = (struct npy_plan){
		.rows = header->count,
		.row_size = layout->size,
		.item_size = layout->size,
		.is_verbatim = mappings->count == 0 && has_own_dtype(header, layout),
		.record_size = layout->size,
	};
	if (plan->is_verbatim)
		return 0;
	struct npy_columns columns;
	int rc = npy_list_columns(header, LEAVES_MAX, &columns, error);
	if (rc == 0)
		rc = plan_columns(plan, header, &columns, layout, mappings, error);
	npy_finish_columns(&columns);
	return rc;
}

void npy_plan_finish(struct npy_plan *plan)
{
	leaves_finish(&plan->leaves);
	free(plan->steps);
}

static int convert_unicode(const struct npy_step *step, const char *value, void *record,
			   struct error *error)
{
	const struct npy_scalar unit = {'u', sizeof(uint32_t), step->type.big_endian};
	char *text = memory_alloc(step->type.size + 1, 1);
	size_t length = 0;
	for (size_t at = 0; at < step->type.size; at += unit.size) {
		uint32_t point = (uint32_t)npy_read_scalar(&unit, value + at);
		static const unsigned char first[] = {0, 0xc0, 0xe0, 0xf0};
		unsigned more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
		text[length++] = (char)(first[more] | point >> 6 * more);
		while (more-- > 0)
			text[length++] = (char)(0x80 | (point >> 6 * more & 0x3f));
	}
	int rc = leaf_store_text(step->leaf, record, text, strlen(text), error);
	free(text);
	return rc;
}

static int convert_number(const struct npy_step *step, const char *bytes, void *record,
			  struct error *error)
{
	layout_number value = npy_read_scalar(&step->type, bytes);
	int rc = leaf_store_number(step->leaf, record, value, error);
	if (rc == 0 && step->type.kind != 'f' && layout_read(&step->leaf->place, record) != value)
		rc = error_set(error, EINVAL, "%s would round it", step->leaf->name);
	if (rc != 0)
		error_prefix(error, "%.*Lg does not fit", step->type.kind == 'f' ? 17 : 20, value);
	return rc;
}

int npy_plan_convert(const struct npy_plan *plan, const char *row, void *record,
		     struct error *error)
{
	memset(record, 0, plan->record_size);
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < plan->step_count; i++) {
		const struct npy_step *step = &plan->steps[i];
		const char *value = row + step->offset;
		if (step->copy > 0)
			memcpy((char *)record + step->leaf->place.offset, value, step->copy);
		else if (step->type.kind == 'S')
			rc = leaf_store_text(step->leaf, record, value,
					     strnlen(value, step->type.size), error);
		else if (step->type.kind == 'U')
			rc = convert_unicode(step, value, record, error);
		else
			rc = convert_number(step, value, record, error);
	}
	return rc;
}
