/* layout_print_record and layout_print_value: a record as one line of text. */
#include "layout/record.h"

#include <math.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"

/* An array of more scalars than this shows only its first elements and its last. */
#define MAX_SCALARS 16

static void print_scalar(const struct layout_field *place, const void *record, FILE *out)
{
	const struct layout *type = place->type;
	layout_number value = layout_read(place, record);
	const char *name = layout_enumerator_name(type, value);
	char text[NUMBER_TEXT_SIZE];
	if (name != NULL)
		fputs(name, out);
	else if (type->kind == LAYOUT_BOOL && value <= 1)
		fputs(value != 0 ? "true" : "false", out);
	else
		fwrite(text, 1,
		       number_print(value, type->kind == LAYOUT_FLOAT ? type->size : 0, text), out);
}

static void print_complex(const struct layout_field *place, const void *record, FILE *out)
{
	struct layout_field re = layout_member(place, 0);
	struct layout_field im = layout_member(place, 1);
	print_scalar(&re, record, out);
	fputs(signbit(layout_read(&im, record)) ? "" : "+", out);
	print_scalar(&im, record, out);
	fputc('i', out);
}

static void print_text(const char *text, size_t size, FILE *out)
{
	while (size > 0 && text[size - 1] == '\0')
		size--;
	fprintf(out, "\"%s\"", text_escape(text, size).text);
}

static void print_array(const struct layout_field *place, const void *record, FILE *out)
{
	const struct layout *type = place->type;
	size_t scalars = type->size / layout_innermost(type)->size;
	size_t leading = layout_is_number(type->element) ? 3 : 1;
	bool abbreviated = scalars > MAX_SCALARS && type->length > leading + 1;
	fputc('[', out);
	for (size_t i = 0; i < type->length; i++) {
		if (abbreviated && i == leading) {
			fprintf(out, " ...%zu more...", type->length - leading - 1);
			i = type->length - 1;
		}
		fputs(i > 0 ? " " : "", out);
		struct layout_field item = layout_item(place, i);
		layout_print_value(&item, record, out);
	}
	fputc(']', out);
}

static void print_members(const struct layout_field *place, const void *record, FILE *out)
{
	for (size_t i = 0; i < place->type->field_count; i++) {
		struct layout_field member = layout_member(place, i);
		fputs(i > 0 ? " " : "", out);
		if (member.name == NULL) {
			print_members(&member, record, out);
		} else {
			fprintf(out, "%s=", member.name);
			layout_print_value(&member, record, out);
		}
	}
}

void layout_print_value(const struct layout_field *place, const void *record, FILE *out)
{
	const struct layout *type = place->type;
	if (layout_is_scalar(type)) {
		print_scalar(place, record, out);
	} else if (layout_is_complex(type)) {
		print_complex(place, record, out);
	} else if (type->kind != LAYOUT_ARRAY) {
		fputc('{', out);
		print_members(place, record, out);
		fputc('}', out);
	} else if (type->element->is_char) {
		print_text((const char *)record + place->offset, type->size, out);
	} else {
		print_array(place, record, out);
	}
}

void layout_print_record(const struct layout *layout, const void *record, FILE *out)
{
	struct layout_field whole = layout_whole(layout);
	if (layout_has_members(layout))
		print_members(&whole, record, out);
	else
		layout_print_value(&whole, record, out);
	fputc('\n', out);
}
