#include "compile/gpu/assertions.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "compile/glue.h"

#define VERDICT "// structpipe: "

struct record {
	const struct glue_type *type;
	FILE *out;
};

/* Sets the bits that the CPU's compiler chose, and only those. The field must then read as ones. */
static void assert_bits(const struct record *record, const struct layout_field *field,
			size_t offset, const char *path)
{
	FILE *out = record->out;
	unsigned width = field->bit_width != 0 ? field->bit_width : 8 * (unsigned)field->type->size;
	fprintf(out,
		"{ _Alignas(256) unsigned char bytes[sizeof(%s)];\n"
		"__builtin_memset(bytes, 0, sizeof(bytes));\n",
		record->type->name);
	for (unsigned bit = field->bit_offset; bit < field->bit_offset + width; bit++)
		fprintf(out, "bytes[%zu] |= %u; ", offset + bit / 8, 1U << bit % 8);
	uint64_t ones = UINT64_MAX >> (64 - width);
	fprintf(out,
		"\nif ((~(unsigned long)((struct %s_box *)bytes)->v%s & %luUL) == 0)\n"
		"asm volatile(\"" VERDICT "kept %s%s;\");\n"
		"else asm volatile(\"" VERDICT "moved %s%s;\"); }\n",
		record->type->name, path, ones, record->type->label, path, record->type->label,
		path);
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
		"_Static_assert(__builtin_offsetof(struct %s_box, v%s) == %zu && "
		"sizeof(((struct %s_box *)0)->v%s) == %zu, "
		"\"%s%s is laid out differently on the GPU\");\n",
		record->type->name, path, offset, record->type->name, path, field->type->size,
		record->type->label, path);
}

static void assert_layout(const struct glue_type *type, FILE *out)
{
	/* The box lets offsetof reach into a record that is itself an array. */
	fprintf(out, "struct %s_box { %s v; };\n", type->name, type->name);
	fprintf(out, "_Static_assert(sizeof(%s) == %zu, \"%s has another size on the GPU\");\n",
		type->name, type->layout->size, type->label);
	fprintf(out, "__global__ void %s_assert(void)\n{\n", type->name);
	layout_each_member(type->layout, assert_member, &(struct record){type, out});
	fputs("}\n", out);
}

void assertions_write(const struct transform *transform, FILE *out)
{
	fprintf(out,
		"_Static_assert(((char)-1 < 0) == %d, \"char has another sign on the GPU\");\n",
		CHAR_MIN < 0);
	struct glue_type types[GLUE_MAX_TYPES];
	for (size_t i = 0, count = glue_list_types(transform, GLUE_GPU, types); i < count; i++)
		assert_layout(&types[i], out);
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
