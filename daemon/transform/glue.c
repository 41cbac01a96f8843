#include "transform/glue.h"

#include <limits.h>
#include <stdlib.h>

#include "base/memory.h"
#include "transform/layout.h"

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

static void write_clear_gap(const char *base, size_t start, size_t end, FILE *out)
{
	if (start < end)
		fprintf(out, "__builtin_memset(%s + %zu, 0, %zu);\n", base, start, end - start);
}

/* Assigning a whole struct may copy its padding, which in a local variable is whatever the stack or
 * a register held. base is an expression for the address of the layout. */
static void write_clear_padding(const struct layout *layout, const char *base, unsigned depth,
				FILE *out)
{
	if (layout_padding(layout) == 0)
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
	size_t covered = 0;
	for (size_t i = 0; i < layout->field_count; i++) {
		const struct layout_field *field = &layout->fields[i];
		write_clear_gap(base, covered, field->offset, out);
		covered = MAX(covered, layout_field_end(field));
		if (layout->kind == LAYOUT_UNION)
			continue;
		char *member = memory_printf("%s + %zu", base, field->offset);
		write_clear_padding(field->type, member, depth, out);
		free(member);
	}
	write_clear_gap(base, covered, layout->size, out);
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
	/* A #pragma pack that the file left in force must not reach our own structs. */
	fputs("\n# 1 \"<structpipe>/glue\"\n#pragma pack()\n", out);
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
	write_call(transform, out);
}

/* path leads from the record to the place, such as ".a[0].b". Bit-fields have no address, so only
 * their neighbours and the size of their struct vouch for them. */
static void assert_place(const char *role, const struct layout_field *place, const char *path,
			 FILE *out)
{
	const struct layout *type = place->type;
	if (type->kind == LAYOUT_ARRAY) {
		struct layout_field first = layout_item(place, 0);
		char *deeper = memory_printf("%s[0]", path);
		assert_place(role, &first, deeper, out);
		free(deeper);
	}
	for (size_t i = 0; i < type->field_count; i++) {
		struct layout_field member = layout_member(place, i);
		if (member.name == NULL) {
			assert_place(role, &member, path, out);
		} else if (member.bit_width == 0) {
			char *deeper = memory_printf("%s.%s", path, member.name);
			fprintf(out,
				"_Static_assert(__builtin_offsetof(struct structpipe_%s_box, v%s) "
				"== %zu "
				"&& sizeof(((struct structpipe_%s_box *)0)->v%s) == %zu, "
				"\"%s%s is laid out differently on the GPU\");\n",
				role, deeper, member.offset, role, deeper, member.type->size, role,
				deeper);
			assert_place(role, &member, deeper, out);
			free(deeper);
		}
	}
}

static void assert_layout(const char *role, const struct layout *layout, FILE *out)
{
	if (layout == NULL)
		return;
	/* The box lets offsetof reach into a record that is itself an array. */
	fprintf(out, "struct structpipe_%s_box { structpipe_%s v; };\n", role, role);
	fprintf(out,
		"_Static_assert(sizeof(structpipe_%s) == %zu, \"%s has another size on the "
		"GPU\");\n",
		role, layout->size, role);
	struct layout_field whole = layout_whole(layout);
	assert_place(role, &whole, "", out);
}

void glue_write_assertions(const struct transform *transform, FILE *out)
{
	fprintf(out,
		"_Static_assert(((char)-1 < 0) == %d, \"char has another sign on the GPU\");\n",
		CHAR_MIN < 0);
	assert_layout("in", transform->in_layout, out);
	assert_layout("out", transform->out_layout, out);
	assert_layout("params", transform->params_layout, out);
}
