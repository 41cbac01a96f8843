#include "io/file/npy_plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "io/file/npy_header.h"
#include "io/file/npy_shape.h"

struct npy_step {
	const struct leaf *leaf;
	size_t offset; /* In the row. */
	struct npy_scalar type;
	size_t copy; /* Bytes to copy as they are, which may span several leaves; or 0. */
};

static bool is_same_type(const struct npy_scalar *type, const struct layout *scalar)
{
	return layout_is_scalar(scalar) && type->big_endian == scalar->is_big_endian &&
	       type->size == scalar->size && type->kind == layout_numpy_kind(scalar);
}

/* Whether the record is nothing but values of this type, end to end. */
static bool is_made_of(const struct layout *layout, const struct npy_scalar *type)
{
	layout = layout_innermost(layout);
	if (layout->kind != LAYOUT_STRUCT && !layout_is_complex(layout))
		return is_same_type(type, layout) && !layout->is_char;
	for (size_t i = 0; i < layout->field_count; i++)
		if (layout->fields[i].bit_width != 0 || !is_made_of(layout->fields[i].type, type))
			return false;
	return layout_padding(layout) == 0;
}

static bool is_text(const struct npy_scalar *type)
{
	return type->kind == 'S' || type->kind == 'U';
}

static int add_step(struct npy_plan *plan, const struct leaf *leaf, size_t offset,
		    struct npy_scalar type, struct error *error)
{
	/* A datetime64 or a timedelta64 is a count of its unit. */
	if ((type.kind == 'M' || type.kind == 'm') && leaf->place.type->kind != LAYOUT_FLOAT &&
	    !leaf_is_text(leaf))
		type.kind = 'i';
	bool is_letter = leaf->place.type->is_char && leaf->place.bit_width == 0 && is_text(&type);
	if (leaf_is_text(leaf) ? !is_text(&type) : !npy_is_number(&type) && !is_letter)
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

/* The columns of a plain array are numbers of one type, end to end; plain is NULL for others. */
static int add_steps(struct npy_plan *plan, const struct layout *layout,
		     const struct npy_columns *columns, const struct npy_scalar *plain,
		     const struct setting_list *mappings, struct error *error)
{
	char **names = memory_alloc(columns->count, sizeof(*names));
	for (size_t i = 0; i < columns->count; i++)
		names[i] = columns->items[i].name;
	struct match_columns offered = {names, columns->count};
	if (plain != NULL)
		offered = (struct match_columns){NULL, plan->row_size / plain->size};
	int rc = match_init(&plan->match, layout, mappings, offered, error);
	free((void *)names);
	if (rc != 0)
		return rc;
	const struct leaves *leaves = &plan->match.leaves;
	plan->steps = memory_alloc(leaves->count, sizeof(*plan->steps));
	for (size_t i = 0; rc == 0 && i < leaves->count; i++) {
		size_t index = plan->match.column_of[i];
		if (index == MATCH_ZERO)
			continue;
		size_t offset = plain != NULL ? index * plain->size : columns->items[index].offset;
		rc = add_step(plan, &leaves->items[i], offset,
			      plain != NULL ? *plain : columns->items[index].type, error);
	}
	return rc;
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
	struct npy_scalar type = columns->items[0].type;
	size_t parts = type.kind == 'c' && npy_shape_is_complex(layout) ? 2 : 1;
	if (parts == 2)
		type = (struct npy_scalar){'f', type.size / 2, type.big_endian};
	size_t width = 1;
	int rc = 0;
	if (is_plain && mappings->count > 0)
		width = header->rank == 2 ? header->shape[1]
					  : npy_shape_row(header, leaves_count(layout) / parts);
	else if (is_plain)
		rc = npy_shape_check(header, layout, parts, &width, error);
	if (rc != 0)
		return rc;
	if (width == 0 || width > GIB / columns->item_size || (is_plain && type.size == 0))
		return error_set(error, EINVAL, "a row of the array is empty or too large");
	plan->rows = header->count / width;
	plan->item_size = columns->item_size;
	plan->row_size = width * columns->item_size;
	plan->is_verbatim = is_plain && mappings->count == 0 && is_made_of(layout, &type);
	if (plan->is_verbatim)
		return 0;
	rc = match_check_mappings(layout, mappings, error);
	return rc != 0 ? rc
		       : add_steps(plan, layout, columns, is_plain ? &type : NULL, mappings, error);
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
	match_finish(&plan->match);
	free(plan->steps);
}

static int convert_text(const struct npy_step *step, const char *value, void *record,
			struct error *error)
{
	char *text = npy_read_text(&step->type, value);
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
			rc = convert_text(step, value, record, error);
		else
			rc = convert_number(step, value, record, error);
	}
	return rc;
}
