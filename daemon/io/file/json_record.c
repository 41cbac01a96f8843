#include "io/file/json_record.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "io/file/leaves.h"
#include "layout/record.h"

static void write_value(const struct layout_field *place, const void *record, FILE *out);

static void write_text(const char *bytes, size_t size, FILE *out)
{
	char *text = strndup(bytes, size);
	REQUIRE(text != NULL);
	json_t *string = json_text(text);
	json_dumpf(string, out, JSON_ENCODE_ANY);
	json_decref(string);
	free(text);
}

/* Returns whether the object has any member by now. */
static bool write_members(const struct layout_field *place, const void *record, bool has_any,
			  FILE *out)
{
	for (size_t i = 0; i < place->type->field_count; i++) {
		struct layout_field member = layout_member(place, i);
		if (!leaves_list_member(place->type, i))
			continue;
		if (member.name == NULL) {
			has_any = write_members(&member, record, has_any, out);
			continue;
		}
		fputs(has_any ? ",\"" : "\"", out);
		fputs(member.name, out);
		fputs("\":", out);
		write_value(&member, record, out);
		has_any = true;
	}
	return has_any;
}

static void write_scalar(const struct layout_field *place, const void *record, FILE *out)
{
	layout_number value = layout_read(place, record);
	const char *name = layout_enumerator_name(place->type, value);
	if (name != NULL)
		write_text(name, strlen(name), out);
	else if (!isfinite(value))
		fputs("null", out);
	else
		layout_print_value(place, record, out);
}

static void write_value(const struct layout_field *place, const void *record, FILE *out)
{
	const struct layout *type = place->type;
	if (layout_is_scalar(type)) {
		write_scalar(place, record, out);
	} else if (type->kind != LAYOUT_ARRAY) {
		fputc('{', out);
		write_members(place, record, false, out);
		fputc('}', out);
	} else if (type->element->is_char) {
		write_text((const char *)record + place->offset, type->size, out);
	} else {
		fputc('[', out);
		for (size_t i = 0; i < type->length; i++) {
			struct layout_field item = layout_item(place, i);
			fputs(i > 0 ? "," : "", out);
			write_value(&item, record, out);
		}
		fputc(']', out);
	}
}

void json_record_write(const struct layout *layout, const void *record, FILE *out)
{
	struct layout_field whole = layout_whole(layout);
	fputs(layout->field_count > 0 ? "" : "{\"value\":", out);
	write_value(&whole, record, out);
	fputs(layout->field_count > 0 ? "\n" : "}\n", out);
}
