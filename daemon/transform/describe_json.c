/* transform_describe_json and layout_numpy_dtype: the layouts for other programs. */
#include "transform/describe.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "transform/fingerprint.h"
#include "transform/writer.h"

static json_t *json_size(size_t size)
{
	return json_integer((json_int_t)size);
}

/* JSON is UTF-8, which a path need not be. */
static json_t *json_text(const char *text)
{
	json_t *string = json_string(text);
	return string != NULL ? string : json_string(text_escape(text, strlen(text)).text);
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
		fprintf(out, "%c%c%zu", level->size == 1 ? '|' : '<', layout_numpy_kind(level),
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

static json_t *shape_of(const struct layout *layout)
{
	json_t *shape = json_array();
	for (; layout->kind == LAYOUT_ARRAY; layout = layout->element)
		json_array_append_new(shape, json_size(layout->length));
	return shape;
}

json_t *layout_numpy_dtype(const struct layout *layout)
{
	const struct layout *base = layout_innermost(layout);
	if (layout_is_scalar(base))
		return numbers_dtype(layout);
	json_t *dtype = new_dtype(base->size);
	struct layout_field whole = layout_whole(base);
	add_columns(dtype, &whole);
	return base == layout ? dtype : json_pack("[o, o]", dtype, shape_of(layout));
}

static json_t *describe_enumerators(const struct layout *layout)
{
	json_t *values = json_object();
	for (size_t i = 0; i < layout->enumerator_count; i++) {
		layout_number value = layout->enumerators[i].value;
		json_object_set_new(values, layout->enumerators[i].name,
				    value <= INT64_MAX ? json_integer((json_int_t)value)
						       : json_real((double)value));
	}
	return values;
}

static void describe_type(json_t *object, const struct layout *layout);

static void describe_fields(json_t *fields, const struct layout_field *parent)
{
	for (size_t i = 0; i < parent->type->field_count; i++) {
		struct layout_field member = layout_member(parent, i);
		if (member.name == NULL) {
			describe_fields(fields, &member);
			continue;
		}
		json_t *field = json_pack("{s:o, s:o}", "name", json_text(member.name), "offset",
					  json_size(member.offset));
		describe_type(field, member.type);
		if (member.bit_width != 0) {
			json_object_set_new(field, "size",
					    json_size(layout_field_end(&member) - member.offset));
			json_object_set_new(field, "bit_offset", json_size(member.bit_offset));
			json_object_set_new(field, "bit_width", json_size(member.bit_width));
		}
		json_array_append_new(fields, field);
	}
}

static void describe_type(json_t *object, const struct layout *layout)
{
	static const char *const kinds[] = {
		[LAYOUT_BOOL] = "bool",   [LAYOUT_SIGNED] = "int",    [LAYOUT_UNSIGNED] = "uint",
		[LAYOUT_FLOAT] = "float", [LAYOUT_STRUCT] = "struct", [LAYOUT_UNION] = "union",
	};
	const struct layout *base = layout_innermost(layout);
	char *type = layout_spell(layout);
	json_object_set_new(object, "type", json_text(type));
	free(type);
	json_object_set_new(object, "size", json_size(layout->size));
	json_object_set_new(object, "kind", json_string(kinds[base->kind]));
	if (base != layout)
		json_object_set_new(object, "shape", shape_of(layout));
	if (base->enumerator_count > 0)
		json_object_set_new(object, "enumerators", describe_enumerators(base));
	if (layout_is_scalar(base))
		return;
	json_t *fields = json_array();
	struct layout_field whole = layout_whole(base);
	describe_fields(fields, &whole);
	json_object_set_new(object, "padding", json_size(layout_padding(layout)));
	json_object_set_new(object, "fields", fields);
}

static json_t *describe_record(const struct layout *layout)
{
	if (layout == NULL)
		return json_null();
	json_t *record = json_object();
	describe_type(record, layout);
	if (json_object_get(record, "fields") == NULL) {
		json_object_set_new(record, "padding", json_size(0));
		json_object_set_new(record, "fields", json_array());
	}
	json_object_set_new(record, "dtype", layout_numpy_dtype(layout));
	json_object_set_new(record, "fingerprint",
			    json_sprintf("%016" PRIx64, layout_fingerprint(layout)));
	return record;
}

json_t *transform_describe_json(const struct transform *transform)
{
	return json_pack("{s:o, s:s, s:o, s:o, s:o}", "name", json_text(transform->name), "form",
			 transform_form_name(transform->form), "input",
			 describe_record(transform->in_layout), "output",
			 describe_record(transform->out_layout), "params",
			 describe_record(transform->params_layout));
}
