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

/* Assigning a whole struct may copy its padding, which in a local variable is whatever the stack or
 * a register held. base is an expression for the address of the layout. */
static void write_clear_padding(const struct layout *layout, const char *base, unsigned depth,
				FILE *out)
{
	if (!layout_has_gaps(layout))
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

bool glue_has_step(const struct step *step, enum glue_target target)
{
	return step->function != NULL && (target == GLUE_CPU || !step->on_cpu);
}

size_t glue_list_types(const struct transform *transform, enum glue_target target,
		       struct glue_type types[GLUE_MAX_TYPES])
{
	size_t count = 0;
	for (size_t i = 0; i < 3 * transform->step_count; i++) {
		const struct step *step = &transform->steps[i / 3];
		bool has_bins = step->keeping.kind == KEEPS_BINS;
		struct layout *layouts[] = {step->in, has_bins ? step->keeping.weight : step->out,
					    step->keeping.state};
		const char *role =
			(const char *[]){"in", has_bins ? "weight" : "out", "state"}[i % 3];
		if (!glue_has_step(step, target) || layouts[i % 3] == NULL)
			continue;
		struct glue_type *type = &types[count++];
		type->layout = layouts[i % 3];
		snprintf(type->name, sizeof(type->name), "structpipe_%s_%u", role, (unsigned)i / 3);
		snprintf(type->label, sizeof(type->label), "%s%s%s",
			 transform->has_steps ? step->name : "", transform->has_steps ? "'s " : "",
			 role);
	}
	if (transform->params_layout != NULL)
		types[count++] =
			(struct glue_type){transform->params_layout, "structpipe_params", "params"};
	return count;
}

void glue_write_types(const struct transform *transform, enum glue_target target, FILE *out)
{
	/* A #pragma that the file left in force must not reach our own structs. */
	fputs("\n# 1 \"" GLUE_FILE "\"\n#pragma pack()\n#pragma scalar_storage_order default\n",
	      out);
	struct glue_type types[GLUE_MAX_TYPES];
	for (size_t i = 0, count = glue_list_types(transform, target, types); i < count; i++)
		write_typedef(types[i].layout, types[i].name, out);
	if (transform->params_layout == NULL)
		fputs("typedef char structpipe_params;\n", out);
}

/* The names of the arguments cannot hide a function of the user's. */
static void write_head(const char *name, size_t first, size_t last, FILE *out)
{
	fprintf(out,
		"static inline _Bool structpipe_%s_%zu(const structpipe_in_%zu *structpipe_in, "
		"uint32_t structpipe_i, structpipe_out_%zu *structpipe_out, "
		"const structpipe_params *structpipe_p, uint64_t structpipe_n)\n{\n",
		name, first, first, last);
}

/* kept are the arguments between the index and the parameters, each after a comma. */
static void write_invocation(const struct step *step, const char *kept, FILE *out)
{
	fprintf(out, "%s(structpipe_in%s%s%s%s);\n", step->function,
		step->takes_index ? ", structpipe_i" : "", kept,
		step->takes_params ? ", structpipe_p" : "",
		step->takes_position ? ", structpipe_n" : "");
}

static void write_marking(const struct step *step, size_t index, FILE *out)
{
	bool weighs = step->keeping.weight != NULL;
	fputs("typedef struct { ", out);
	if (weighs)
		fprintf(out, "structpipe_weight_%zu weight; ", index);
	fprintf(out, "int32_t bin; } structpipe_out_%zu;\n", index);
	write_head("apply", index, index, out);
	fputs("uint64_t structpipe_bin = ", out);
	write_invocation(step, weighs ? ", &structpipe_out->weight" : "", out);
	fprintf(out,
		"structpipe_out->bin = structpipe_bin < %zu ? (int32_t)structpipe_bin : -1;\n"
		"return 1;\n}\n",
		step->keeping.bins);
}

static void write_update(const struct step *step, size_t index, FILE *out)
{
	bool has_state = step->keeping.kind == KEEPS_STATE;
	fprintf(out,
		"typedef structpipe_%2$s_%1$zu structpipe_cell_%1$zu;\n"
		"static inline _Bool structpipe_update_%1$zu(const structpipe_in_%1$zu "
		"*structpipe_in, "
		"uint32_t structpipe_i, structpipe_cell_%1$zu *structpipe_cell, "
		"structpipe_out_%1$zu *structpipe_out, const structpipe_params *structpipe_p, "
		"uint64_t structpipe_n)\n{\n_Bool structpipe_kept = %3$s ",
		index, has_state ? "state" : "out", step->form == STEP_FILTER ? "" : "1;");
	write_invocation(
		step, has_state ? ", structpipe_cell, structpipe_out" : ", structpipe_cell", out);
	write_clear_padding(step->out,
			    has_state ? "(char *)structpipe_out" : "(char *)structpipe_cell", 0,
			    out);
	fputs("return structpipe_kept;\n}\n", out);
	if (step->keeping.merge == NULL)
		return;
	fprintf(out,
		"static inline void structpipe_merge_%1$zu(structpipe_out_%1$zu *structpipe_out, "
		"const structpipe_out_%1$zu *structpipe_later)\n{\n"
		"%2$s(structpipe_out, structpipe_later);\n",
		index, step->keeping.merge);
	write_clear_padding(step->out, "(char *)structpipe_out", 0, out);
	fputs("}\n", out);
}

static void write_call(const struct step *step, size_t index, FILE *out)
{
	if (step->keeping.kind != KEEPS_NOTHING) {
		glue_write_label(step, index, out);
		(step->keeping.kind == KEEPS_BINS ? write_marking : write_update)(step, index, out);
		return;
	}
	const char *params = step->takes_params ? ", structpipe_p" : "";
	if (step->form == STEP_ELEMENT) {
		char *name = memory_printf("structpipe_element_%zu", index);
		write_typedef(layout_innermost(step->out->fields[0].type), name, out);
		fprintf(out,
			"static inline %s structpipe_at_%zu(const structpipe_in_%zu "
			"*structpipe_in, "
			"uint32_t structpipe_i, const structpipe_params *structpipe_p)\n"
			"{\nreturn %s(structpipe_in, structpipe_i%s);\n}\n",
			name, index, index, step->function, params);
		free(name);
		return;
	}
	write_head("apply", index, index, out);
	fprintf(out, "_Bool structpipe_kept = %s ", step->form == STEP_FILTER ? "" : "1;");
	write_invocation(step, ", structpipe_out", out);
	write_clear_padding(step->out, "(char *)structpipe_out", 0, out);
	fputs("return structpipe_kept;\n}\n", out);
}

void glue_write(const struct transform *transform, enum glue_target target, FILE *out)
{
	glue_write_types(transform, target, out);
	fprintf(out, "#define STRUCTPIPE_FORM_FILTER %d\n", STEP_FILTER);
	fprintf(out, "#define STRUCTPIPE_FORM_ELEMENT %d\n", STEP_ELEMENT);
	fprintf(out, "#define STRUCTPIPE_KEEPS_STATE %d\n", KEEPS_STATE);
	fprintf(out, "#define STRUCTPIPE_KEEPS_BINS %d\n", KEEPS_BINS);
	fprintf(out, "#define STRUCTPIPE_HAS_DEFAULTS %d\n", transform->has_defaults);
	fprintf(out, "#define STRUCTPIPE_INPUT_SIZE %zuUL\n", transform->in_size);
	write_bools("input", transform->in_layout, out);
	write_bools("params", transform->params_layout, out);
	for (size_t i = 0; i < transform->step_count; i++) {
		if (glue_has_step(&transform->steps[i], target))
			write_call(&transform->steps[i], i, out);
	}
}

/* Two steps may have different names for one layout, so a result changes its type by a copy, which
 * the optimiser removes. */
static void write_hand_over(size_t from, size_t to, const char *in, FILE *out)
{
	fprintf(out,
		"structpipe_out_%1$zu structpipe_result_%1$zu;\n"
		"__builtin_memset(&structpipe_result_%1$zu, 0, sizeof(structpipe_out_%1$zu));\n"
		"if (!structpipe_apply_%1$zu((const structpipe_in_%1$zu *)%3$s, structpipe_i, "
		"&structpipe_result_%1$zu, structpipe_p, structpipe_n))\nreturn 0;\n"
		"_Alignas(structpipe_in_%2$zu) char "
		"structpipe_record_%2$zu[sizeof(structpipe_in_%2$zu)];\n"
		"__builtin_memcpy(structpipe_record_%2$zu, &structpipe_result_%1$zu, "
		"sizeof(structpipe_in_%2$zu));\n",
		from, to, in);
}

void glue_write_group(const struct transform *transform, const struct group *group, FILE *out)
{
	const struct step *head = group->steps[0];
	size_t first = (size_t)(head - transform->steps);
	size_t last = (size_t)(group->steps[group->step_count - 1] - transform->steps);
	fprintf(out, "typedef structpipe_out_%zu structpipe_last_%zu;\n", last, first);
	if (head->form == STEP_ELEMENT || head->keeping.kind == KEEPS_STATE ||
	    head->keeping.kind == KEEPS_WINDOWS)
		return;
	write_head("apply_group", first, last, out);
	char in[48] = "structpipe_in";
	for (size_t i = 1; i < group->step_count; i++) {
		size_t next = (size_t)(group->steps[i] - transform->steps);
		write_hand_over((size_t)(group->steps[i - 1] - transform->steps), next, in, out);
		if (i == 1)
			fprintf(out,
				"structpipe_n = structpipe_n / %zu * %zu + structpipe_i;\n"
				"structpipe_i = 0;\n",
				head->stride, head->each);
		snprintf(in, sizeof(in), "structpipe_record_%zu", next);
	}
	fprintf(out,
		"return structpipe_apply_%zu((const structpipe_in_%zu *)%s, structpipe_i, "
		"structpipe_out, structpipe_p, structpipe_n);\n}\n",
		last, last, in);
}

void glue_include(const struct transform *transform, const struct step *step, enum step_form form,
		  const char *header, FILE *out)
{
	fprintf(out,
		"#define STRUCTPIPE_KEEPS %d\n#define STRUCTPIPE_MERGES %d\n"
		"#define STRUCTPIPE_LABEL_WORDS %zuU\n",
		step->keeping.kind, step->keeping.merge != NULL, step->keeping.label_words);
	fprintf(out,
		"#define STRUCTPIPE_OF(name) structpipe_##name##_%td\n#define STRUCTPIPE_FORM %d\n"
		"#define STRUCTPIPE_EACH %zuU\n#define STRUCTPIPE_HISTORY %zuU\n"
		"#define STRUCTPIPE_STRIDE %zuU\n#include \"%s\"\n",
		step - transform->steps, form, step->each, step->history, step->stride, header);
	static const char *const macros[] = {"OF",     "FORM",  "EACH",   "HISTORY",
					     "STRIDE", "KEEPS", "MERGES", "LABEL_WORDS"};
	for (size_t i = 0; i < ARRAY_LENGTH(macros); i++)
		fprintf(out, "#undef STRUCTPIPE_%s\n", macros[i]);
}
