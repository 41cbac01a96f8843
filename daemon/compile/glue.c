#include "compile/glue.h"

#include <stdlib.h>

#include "base/memory.h"
#include "layout/layout.h"

static void write_typedef(const struct layout *layout, const char *name, FILE *out)
{
	const struct layout *named = layout;
	while (named->name == NULL)
		named = named->element;
	fprintf(out, "typedef %s %s", named->name, name);
	for (; layout != named; layout = layout->element)
		fprintf(out, "[%zu]", layout->length);
	fputs(";\n", out);
}

/* Clears the bits, counted from base, between two members. */
static void write_clear_bits(const char *base, size_t start, size_t end, FILE *out)
{
	for (size_t next; start < end; start = next) {
		bool whole_bytes = start % 8 == 0 && end - start >= 8;
		next = whole_bytes ? end / 8 * 8 : MIN(end, start / 8 * 8 + 8);
		if (whole_bytes)
			fprintf(out, "__builtin_memset(%s + %zu, 0, %zu);\n", base, start / 8,
				(next - start) / 8);
		else
			fprintf(out, "(%s)[%zu] &= ~%u;\n", base, start / 8,
				((1U << (next - start)) - 1) << start % 8);
	}
}

static bool has_gaps(const struct layout *layout)
{
	layout = layout_innermost(layout);
	bool found = layout_padding(layout) > 0;
	for (size_t i = 0; i < layout->field_count && !found; i++)
		found = layout->fields[i].bit_width != 0 || has_gaps(layout->fields[i].type);
	return found;
}

/* Assigning a whole struct may copy its padding, which in a local variable is whatever the stack or
 * a register held. base is an expression for the address of the layout. */
static void write_clear_padding(const struct layout *layout, const char *base, unsigned depth,
				FILE *out)
{
	if (!has_gaps(layout))
		return;
	if (layout->kind == LAYOUT_ARRAY) {
		fprintf(out, "for (size_t i%u = 0; i%u < %zu; i%u++) {\n", depth, depth,
			layout->length, depth);
		char *item = memory_printf("%s + i%u * %zu", base, depth, layout->element->size);
		write_clear_padding(layout->element, item, depth + 1, out);
		free(item);
		fputs("}\n", out);
		return;
	}
	size_t covered = 0; /* Bits. */
	for (size_t i = 0; i < layout->field_count; i++) {
		const struct layout_field *field = &layout->fields[i];
		size_t start = 8 * field->offset + field->bit_offset;
		write_clear_bits(base, covered, start, out);
		covered = MAX(covered, field->bit_width != 0 ? start + field->bit_width
							     : 8 * layout_field_end(field));
		if (layout->kind == LAYOUT_UNION)
			continue;
		char *member = memory_printf("%s + %zu", base, field->offset);
		write_clear_padding(field->type, member, depth, out);
		free(member);
	}
	write_clear_bits(base, covered, 8 * layout->size, out);
}

/* Statements that return the offset of the layout's bool number k, with offset added. */
static void write_find_bool(const struct layout *layout, FILE *out)
{
	if (layout->kind == LAYOUT_BOOL) {
		fputs("return offset;\n", out);
	} else if (layout->kind == LAYOUT_ARRAY) {
		size_t each = layout_count_bools(layout->element);
		fprintf(out, "offset += k / %zu * %zu; k %%= %zu;\n", each, layout->element->size,
			each);
		write_find_bool(layout->element, out);
	}
	for (size_t i = 0; i < layout->field_count; i++) {
		const struct layout_field *field = &layout->fields[i];
		size_t count = field->bit_width == 0 ? layout_count_bools(field->type) : 0;
		if (count == 0)
			continue;
		fprintf(out, "if (k < %zu) {\noffset += %zu;\n", count, field->offset);
		write_find_bool(field->type, out);
		fprintf(out, "}\nk -= %zu;\n", count);
	}
}

static void write_bools(const char *role, const struct layout *layout, FILE *out)
{
	size_t count = layout != NULL ? layout_count_bools(layout) : 0;
	fprintf(out, "#define STRUCTPIPE_BOOLS_%s %zu\n", role, count);
	fprintf(out,
		"static inline unsigned structpipe_bool_%s(unsigned k)\n{\nunsigned offset = 0;\n",
		role);
	if (count > 0)
		write_find_bool(layout, out);
	fputs("return offset;\n}\n", out);
}

static void write_call(const struct transform *transform, FILE *out)
{
	const char *params = transform->params_layout != NULL ? ", params" : "";
	if (transform->form == TRANSFORM_ELEMENT) {
		write_typedef(layout_innermost(transform->out_layout->fields[0].type),
			      "structpipe_element", out);
		fprintf(out,
			"static inline structpipe_element structpipe_at(const structpipe_in *in, "
			"uint32_t i, const structpipe_params *params)\n"
			"{\nreturn element(in, i%s);\n}\n",
			params);
		return;
	}
	fprintf(out,
		"static inline _Bool structpipe_apply(const structpipe_in *in, structpipe_out "
		"*out, "
		"const structpipe_params *params)\n"
		"{\n_Bool kept = %s transform(in, out%s);\n",
		transform->form == TRANSFORM_FILTER ? "" : "1;", params);
	write_clear_padding(transform->out_layout, "(char *)out", 0, out);
	fputs("return kept;\n}\n", out);
}

void glue_write(const struct transform *transform, FILE *out)
{
	/* A #pragma that the file left in force must not reach our own structs. */
	fputs("\n# 1 \"" GLUE_FILE "\"\n#pragma pack()\n#pragma scalar_storage_order default\n",
	      out);
	fprintf(out, "#define STRUCTPIPE_FORM_RECORD %d\n", TRANSFORM_RECORD);
	fprintf(out, "#define STRUCTPIPE_FORM_FILTER %d\n", TRANSFORM_FILTER);
	fprintf(out, "#define STRUCTPIPE_FORM_ELEMENT %d\n", TRANSFORM_ELEMENT);
	fprintf(out, "#define STRUCTPIPE_FORM %d\n", transform->form);
	fprintf(out, "#define STRUCTPIPE_HAS_DEFAULTS %d\n", transform->has_defaults);
	write_typedef(transform->in_layout, "structpipe_in", out);
	write_typedef(transform->out_layout, "structpipe_out", out);
	if (transform->params_layout != NULL)
		write_typedef(transform->params_layout, "structpipe_params", out);
	else
		fputs("typedef char structpipe_params;\n", out);
	write_bools("in", transform->in_layout, out);
	write_bools("params", transform->params_layout, out);
	write_call(transform, out);
}
