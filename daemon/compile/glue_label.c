/* glue_write_label. */
#include <inttypes.h>

#include "compile/glue.h"

static void write_bits(const struct named_field *field, FILE *out)
{
	const struct layout *type = field->place.type;
	if (type->is_big_endian)
		fprintf(out, "(uint64_t)__builtin_bswap%zu(structpipe_in->%s)", 8 * type->size,
			field->path);
	else
		fprintf(out, "(uint64_t)structpipe_in->%s", field->path);
}

/* Puts the low bytes of structpipe_bits into the key, with so many bytes after them. */
static void write_placing(const struct keeping *keeping, size_t size, size_t after, FILE *out)
{
	size_t word = keeping->label_words - 1 - after / 8;
	size_t shift = 8 * (after % 8);
	fprintf(out, "structpipe_bits &= %" PRIu64 "UL;\n", UINT64_MAX >> (64 - 8 * size));
	fprintf(out, "structpipe_%zu |= structpipe_bits << %zu;\n", word, shift);
	if (shift + 8 * size > 64)
		fprintf(out, "structpipe_%zu |= structpipe_bits >> %zu;\n", word - 1, 64 - shift);
}

static void write_key(const struct keeping *keeping, FILE *out)
{
	size_t after = keeping->key_bytes;
	for (const struct named_field *key = keeping->keys;
	     key < keeping->keys + keeping->key_count; key++) {
		const struct layout *type = key->place.type;
		if (type->kind != LAYOUT_ARRAY) {
			fputs("structpipe_bits = ", out);
			write_bits(key, out);
			fprintf(out, " ^ (uint64_t)%d << %zu;\n", type->kind == LAYOUT_SIGNED,
				8 * type->size - 1);
			write_placing(keeping, type->size, after -= type->size, out);
		}
		for (size_t at = 0; type->kind == LAYOUT_ARRAY && at < type->size; at += 8) {
			size_t size = MIN(type->size - at, 8);
			fprintf(out,
				"structpipe_bits = 0;\n"
				"__builtin_memcpy(&structpipe_bits, structpipe_in->%s + %zu, "
				"%zu);\n"
				"structpipe_bits = __builtin_bswap64(structpipe_bits) >> %zu;\n",
				key->path, at, size, 64 - 8 * size);
			write_placing(keeping, size, after -= size, out);
		}
	}
}

static void write_time(const struct named_field *time, FILE *out)
{
	if (time->place.type->kind == LAYOUT_FLOAT) {
		fprintf(out,
			"double structpipe_time = structpipe_in->%s;\n"
			"__builtin_memcpy(&structpipe_0, &structpipe_time, 8);\n",
			time->path);
		return;
	}
	fputs("structpipe_0 = ", out);
	write_bits(time, out);
	fputs(";\n", out);
	/* Or the largest values would pass for small negative ones. */
	if (time->place.type->kind == LAYOUT_UNSIGNED)
		fputs("if (structpipe_0 >> 63)\nstructpipe_0 = (uint64_t)1 << 63;\n", out);
}

void glue_write_label(const struct step *step, size_t index, FILE *out)
{
	const struct keeping *keeping = &step->keeping;
	fprintf(out,
		"static inline void structpipe_label_%1$zu(const structpipe_in_%1$zu "
		"*structpipe_in, "
		"uint64_t *structpipe_label)\n{\nuint64_t structpipe_bits;\n",
		index);
	for (size_t word = 0; word < keeping->label_words; word++)
		fprintf(out, "uint64_t structpipe_%zu = 0;\n", word);
	if (keeping->time.path != NULL)
		write_time(&keeping->time, out);
	write_key(keeping, out);
	for (size_t word = 0; word < keeping->label_words; word++)
		fprintf(out, "structpipe_label[%1$zu] = structpipe_%1$zu;\n", word);
	fputs("}\n", out);
}
