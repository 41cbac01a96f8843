#include "compile/gpu/assertions.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "layout/layout.h"

#define VERDICT "// structpipe: "

struct record {
	const char *role;
	FILE *out;
};

/* Sets the bits that the CPU's compiler chose, and only those. The field must then read as ones. */
static void assert_bits(const struct record *record, const struct layout_field *field,
			size_t offset, const char *path)
{
	FILE *out = record->out;
	unsigned width = field->bit_width != 0 ? field->bit_width : 8 * (unsigned)field->type->size;
	fprintf(out,
		"{ _Alignas(256) unsigned char bytes[sizeof(structpipe_%s)];\n"
		"__builtin_memset(bytes, 0, sizeof(bytes));\n",
		record->role);
	for (unsigned bit = field->bit_offset; bit < field->bit_offset + width; bit++)
		fprintf(out, "bytes[%zu] |= %u; ", offset + bit / 8, 1U << bit % 8);
	uint64_t ones = UINT64_MAX >> (64 - width);
	fprintf(out,
		"\nif ((~(unsigned long)((struct structpipe_%s_box *)bytes)->v%s & %luUL) == 0)\n"
		"asm volatile(\"" VERDICT "kept %s%s;\");\n"
		"else asm volatile(\"" VERDICT "moved %s%s;\"); }\n",
		record->role, path, ones, record->role, path, record->role, path);
}

static void assert_member(void *context, struct layout_field *field, size_t offset,
			  const char *path)
{
	const struct record *record = context;
	if (field->bit_width != 0 || field->may_lack_address) {
		assert_bits(record, field, offset, path);
		return;
	}
	fprintf(record->out,
		"_Static_assert(__builtin_offsetof(struct structpipe_%s_box, v%s) == %zu && "
		"sizeof(((struct structpipe_%s_box *)0)->v%s) == %zu, "
		"\"%s%s is laid out differently on the GPU\");\n",
		record->role, path, offset, record->role, path, field->type->size, record->role,
		path);
}

static void assert_layout(const char *role, struct layout *layout, FILE *out)
{
	if (layout == NULL)
		return;
	/* The box lets offsetof reach into a record that is itself an array. */
	fprintf(out, "struct structpipe_%s_box { structpipe_%s v; };\n", role, role);
	fprintf(out,
		"_Static_assert(sizeof(structpipe_%s) == %zu, \"%s has another size on the "
		"GPU\");\n",
		role, layout->size, role);
	fprintf(out, "__global__ void structpipe_assert_%s(void)\n{\n", role);
	layout_each_member(layout, assert_member, &(struct record){role, out});
	fputs("}\n", out);
}

void assertions_write(const struct transform *transform, FILE *out)
{
	fprintf(out,
		"_Static_assert(((char)-1 < 0) == %d, \"char has another sign on the GPU\");\n",
		CHAR_MIN < 0);
	assert_layout("in", transform->in_layout, out);
	assert_layout("out", transform->out_layout, out);
	assert_layout("params", transform->params_layout, out);
}

int assertions_check(const struct transform *transform, const char *ptx, struct error *error)
{
	for (const char *at = ptx; (at = strstr(at, VERDICT "moved ")) != NULL;) {
		at += strlen(VERDICT "moved ");
		int length = (int)strcspn(at, ";");
		/* With both verdicts left, the optimiser did not get that far. */
		char *other = memory_printf(VERDICT "kept %.*s;", length, at);
		bool is_certain = strstr(ptx, other) == NULL;
		free(other);
		if (is_certain)
			return error_set(
				error, TRANSFORM_CPU_ONLY,
				"%s: the GPU lays the bit-field %.*s out differently; write a "
				"whole integer, and shift and mask it",
				transform->name, length, at);
	}
	return 0;
}
