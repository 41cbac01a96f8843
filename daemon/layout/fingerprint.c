/* Works from the NumPy dtype, so that a Python client, which has only that, always agrees. */
#include "layout/fingerprint.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "layout/dtype.h"

static size_t size_of(const json_t *number)
{
	return (size_t)json_integer_value(number);
}

static void add_field(struct fingerprint_fields *fields, struct structpipe_field field)
{
	fields->items = memory_resize(fields->items, fields->count + 1, sizeof(field));
	field.name = memory_strdup(field.name);
	fields->items[fields->count++] = field;
}

/* format is like "<f8", "(4,4,)<f4" or "S16". */
static void add_numbers(struct fingerprint_fields *fields, struct structpipe_field field,
			const char *format)
{
	if (*format == '(') {
		char *end;
		for (format++; *format != ')'; format = end + 1)
			field.count *= strtoull(format, &end, 10);
		format++;
	}
	if (*format == 'S') {
		field.kind = 'c';
		field.size = 1;
		field.count *= strtoull(format + 1, NULL, 10);
	} else {
		field.kind = format[1];
		field.size = strtoull(format + 2, NULL, 10);
		if (field.kind == 'c') {
			field.kind = 'f';
			field.size /= 2;
			field.count *= 2;
		}
	}
	add_field(fields, field);
}

static void add_dtype(struct fingerprint_fields *fields, const json_t *dtype, const char *name,
		      size_t offset)
{
	struct structpipe_field field = {.name = name, .offset = offset, .kind = 's', .count = 1};
	if (json_is_string(dtype)) {
		add_numbers(fields, field, json_string_value(dtype));
		return;
	}
	if (json_is_array(dtype)) {
		const json_t *shape = json_array_get(dtype, 1);
		for (size_t i = 0; i < json_array_size(shape); i++)
			field.count *= size_of(json_array_get(shape, i));
		dtype = json_array_get(dtype, 0);
	}
	field.size = size_of(json_object_get(dtype, "itemsize"));
	if (field.count != 1)
		add_field(fields, field);

	const json_t *names = json_object_get(dtype, "names");
	for (size_t i = 0; i < json_array_size(names); i++) {
		char *path = memory_printf("%s%s%s", name, *name != '\0' ? "." : "",
					   json_string_value(json_array_get(names, i)));
		add_dtype(fields, json_array_get(json_object_get(dtype, "formats"), i), path,
			  offset + size_of(json_array_get(json_object_get(dtype, "offsets"), i)));
		free(path);
	}
}

void fingerprint_fields_init(struct fingerprint_fields *fields, const struct layout *layout)
{
	*fields = (struct fingerprint_fields){0};
	json_t *dtype = layout_numpy_dtype(layout);
	add_dtype(fields, dtype, "", 0);
	json_decref(dtype);
}

void fingerprint_fields_finish(struct fingerprint_fields *fields)
{
	for (size_t i = 0; i < fields->count; i++)
		free((char *)fields->items[i].name);
	free(fields->items);
}

uint64_t layout_fingerprint(const struct layout *layout)
{
	struct fingerprint_fields fields;
	fingerprint_fields_init(&fields, layout);
	uint64_t fingerprint = structpipe_fingerprint(layout->size, fields.items, fields.count);
	fingerprint_fields_finish(&fields);
	return fingerprint;
}
