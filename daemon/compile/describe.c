/* transform_describe: the layouts as tables. */
#include "compile/describe.h"
#include "compile/describe_keeping.h"
#include "compile/drawing.h"
#include "layout/dtype.h"
#include "layout/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "layout/fingerprint.h"

#define NAME_WIDTH 24
#define TYPE_WIDTH 20

struct table {
	FILE *out;
	const void *values; /* A record to show beside the fields, or NULL. */
};

static void print_gap(const struct table *table, size_t start, size_t end, int indent)
{
	if (start < end)
		fprintf(table->out, "%10zu %9zu  %*s(padding)\n", start, end - start, indent, "");
}

static void print_row(const struct table *table, const struct layout_field *place, const char *name,
		      int indent)
{
	char *type = layout_spell(place->type);
	fprintf(table->out, "%10zu %9zu  %*s%-*s %s", place->offset,
		layout_field_end(place) - place->offset, indent, "", MAX(NAME_WIDTH - indent, 0),
		name, type);
	int used = (int)strlen(type);
	free(type);
	if (place->bit_width != 0)
		used += fprintf(table->out, ":%u from bit %u", place->bit_width, place->bit_offset);
	if (layout_innermost(place->type)->is_big_endian)
		used += fprintf(table->out, ", big-endian");
	if (table->values != NULL && !layout_has_members(place->type)) {
		fprintf(table->out, "%*s ", MAX(TYPE_WIDTH - used, 0), "");
		layout_print_value(place, table->values, table->out);
	}
	fputc('\n', table->out);
}

/* An array of structs shows the fields of its first element. */
static void print_members(const struct table *table, struct layout_field place, int indent)
{
	struct table inner = *table;
	while (place.type->kind == LAYOUT_ARRAY) {
		place = layout_item(&place, 0);
		inner.values = NULL;
	}
	if (layout_is_number(place.type))
		return;
	size_t covered = place.offset;
	for (size_t i = 0; i < place.type->field_count; i++) {
		struct layout_field member = layout_member(&place, i);
		print_gap(&inner, covered, member.offset, indent);
		print_row(&inner, &member, member.name != NULL ? member.name : "(anonymous)",
			  indent);
		print_members(&inner, member, indent + 2);
		covered = MAX(covered, layout_field_end(&member));
	}
	print_gap(&inner, covered, layout_field_end(&place), indent);
}

/* The dtype's JSON is Python already, but for the [dictionary, shape] that must be a tuple. */
static void print_python(const json_t *dtype, FILE *out)
{
	if (json_is_string(dtype)) {
		json_dumpf(dtype, out, JSON_ENCODE_ANY);
		return;
	}
	if (json_is_array(dtype)) {
		fputc('(', out);
		print_python(json_array_get(dtype, 0), out);
		fputs(", ", out);
		json_dumpf(json_array_get(dtype, 1), out, 0);
		fputc(')', out);
		return;
	}
	fputs("{\"names\": ", out);
	json_dumpf(json_object_get(dtype, "names"), out, 0);
	fputs(", \"formats\": [", out);
	const json_t *formats = json_object_get(dtype, "formats");
	for (size_t i = 0; i < json_array_size(formats); i++) {
		fputs(i > 0 ? ", " : "", out);
		print_python(json_array_get(formats, i), out);
	}
	fputs("], \"offsets\": ", out);
	json_dumpf(json_object_get(dtype, "offsets"), out, 0);
	fprintf(out, ", \"itemsize\": %" JSON_INTEGER_FORMAT "}",
		json_integer_value(json_object_get(dtype, "itemsize")));
}

static void print_layout(const char *role, const struct layout *layout, const void *values,
			 FILE *out)
{
	if (layout == NULL) {
		fprintf(out, "\n%s: none\n", role);
		return;
	}
	char *type = layout_spell(layout);
	fprintf(out, "\n%s: %s, %zu byte%s", role, type, layout->size,
		layout->size == 1 ? "" : "s");
	free(type);
	if (layout_padding(layout) > 0)
		fprintf(out, ", %zu of them padding", layout_padding(layout));
	fprintf(out, "\n%10s %9s  %-*s ", "offset", "size", NAME_WIDTH, "field");
	if (values != NULL)
		fprintf(out, "%-*s value\n", TYPE_WIDTH, "type");
	else
		fputs("type\n", out);

	struct table table = {out, values};
	struct layout_field whole = layout_whole(layout);
	if (!layout_has_members(layout))
		print_row(&table, &whole, "(the record)", 0);
	print_members(&table, whole, layout_has_members(layout) ? 0 : 2);

	fprintf(out, "  fingerprint 0x%016" PRIx64 "\n", layout_fingerprint(layout));
	json_t *dtype = layout_numpy_dtype(layout);
	fputs("  np.dtype(", out);
	print_python(dtype, out);
	fputs(")\n", out);
	json_decref(dtype);
}

static void print_outputs(const struct transform *transform, const struct settings *settings,
			  FILE *out)
{
	for (size_t i = 0; i < settings->output_count; i++) {
		const struct output_settings *output = &settings->outputs[i];
		size_t stream = transform_stream_of(transform, output);
		print_layout(output->section, transform->plan.streams[stream].layout, NULL, out);
	}
}

static void print_states(const struct transform *transform, FILE *out)
{
	for (size_t i = 0; i < transform->step_count; i++) {
		const struct step *step = &transform->steps[i];
		if (step->keeping.state == NULL)
			continue;
		char *role = memory_printf("state of %s", step->name);
		print_layout(role, step->keeping.state, NULL, out);
		free(role);
	}
}

void transform_describe(const struct transform *transform, const struct settings *settings,
			FILE *out)
{
	fprintf(out, "transform: %s\nform: %s\n", transform->name,
		transform_form_name(transform->form));
	if (transform->has_steps) {
		fputc('\n', out);
		drawing_print(transform, settings, out);
	}
	for (size_t i = 0; i < transform->step_count; i++) {
		if (transform->steps[i].keeping.kind != KEEPS_NOTHING)
			describe_keeping(&transform->steps[i], &settings->transform.steps[i], out);
	}
	print_layout("input", transform->in_layout, NULL, out);
	if (transform->has_steps)
		print_outputs(transform, settings, out);
	else
		print_layout("output", transform->out_layout, NULL, out);
	print_states(transform, out);
	print_layout("params", transform->params_layout, transform->params, out);
}
