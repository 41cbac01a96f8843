#include "layout/dtype.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/writer.h"

static json_t *json_size(size_t size)
{
	return json_integer((json_int_t)size);
}

/* "<f8", "(4,4)<f4", "S16". */
static json_t *numbers_dtype(const struct layout *layout)
{
	struct writer writer;
	FILE *out = writer_open(&writer);
	const struct layout *level = layout;
	for (; level->kind == LAYOUT_ARRAY && !level->element->is_char; level = level->element)
		fprintf(out, "%s%zu,", level == layout ? "(" : "", level->length);
	if (level != layout)
		fputc(')', out);
	if (level->kind == LAYOUT_ARRAY)
		fprintf(out, "S%zu", level->length);
	else
		fprintf(out, "%c%c%zu", layout_numpy_order(level), layout_numpy_kind(level),
			level->size);
	char *text = writer_close(&writer);
	json_t *dtype = json_string(text);
	free(text);
	return dtype;
}

static json_t *new_dtype(size_t size)
{
	return json_pack("{s:[], s:[], s:[], s:o}", "names", "formats", "offsets", "itemsize",
			 json_size(size));
}

static void add_column(json_t *dtype, const char *name, json_t *format, size_t offset)
{
	json_array_append_new(json_object_get(dtype, "names"), json_text(name));
	json_array_append_new(json_object_get(dtype, "formats"), format);
	json_array_append_new(json_object_get(dtype, "offsets"), json_size(offset));
}

/* NumPy has no bit-fields, so a run of them becomes one column of the bytes that they touch.
 * Returns the index of the run's last field. */
static size_t add_bit_fields(json_t *dtype, const struct layout_field *parent, size_t index)
{
	struct layout_field first = layout_member(parent, index);
	size_t end = layout_field_end(&first);
	struct writer writer;
	FILE *out = writer_open(&writer);
	fputs(first.name, out);
	for (; index + 1 < parent->type->field_count; index++) {
		struct layout_field next = layout_member(parent, index + 1);
		if (next.bit_width == 0 || next.offset >= end)
			break;
		fprintf(out, "+%s", next.name);
		end = MAX(end, layout_field_end(&next));
	}
	char *name = writer_close(&writer);
	size_t size = end - first.offset;
	add_column(dtype, name,
		   size <= 8 && powerof2(size) ? json_sprintf("%cu%zu", size == 1 ? '|' : '<', size)
					       : json_sprintf("(%zu,)|u1", size),
		   first.offset);
	free(name);
	return index;
}

static void add_columns(json_t *dtype, const struct layout_field *parent)
{
	for (size_t i = 0; i < parent->type->field_count; i++) {
		struct layout_field member = layout_member(parent, i);
		if (member.name == NULL)
			add_columns(dtype, &member);
		else if (member.bit_width != 0)
			i = add_bit_fields(dtype, parent, i);
		else
			add_column(dtype, member.name, layout_numpy_dtype(member.type),
				   member.offset);
	}
}

json_t *layout_numpy_shape(const struct layout *layout)
{
	json_t *shape = json_array();
	for (; layout->kind == LAYOUT_ARRAY; layout = layout->element)
		json_array_append_new(shape, json_size(layout->length));
	return shape;
}

json_t *layout_numpy_dtype(const struct layout *layout)
{
	const struct layout *base = layout_innermost(layout);
	if (layout_is_number(base))
		return numbers_dtype(layout);
	json_t *dtype = new_dtype(base->size);
	struct layout_field whole = layout_whole(base);
	add_columns(dtype, &whole);
	return base == layout ? dtype : json_pack("[o, o]", dtype, layout_numpy_shape(layout));
}
