/* ptx_is_fragile and ptx_avoid_faults: the ways round what CUDA 13.0's assembler gets wrong. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/writer.h"
#include "compile/gpu/ptx.h"

bool ptx_is_fragile(const char *text)
{
	bool found = false;
	for (struct ptx_function function; ptx_read_function(&text, &function);) {
		bool is_ours = ptx_is_ours(function.name);
		found |= is_ours && !function.is_kernel;
		for (size_t i = 0; i < function.count && is_ours; i++) {
			const struct ptx_statement *statement = &function.statements[i];
			found |= strcmp(statement->opcode, "shr.s64") == 0 &&
				 strtol(statement->operands[2], NULL, 0) > 32;
		}
		ptx_function_finish(&function);
	}
	return found;
}

static bool read_constant(const char *operand, uint64_t *value)
{
	char *end = NULL;
	*value = strtoull(operand, &end, 0);
	return end != operand && *end == '\0';
}

/* Where it joins the parts of a packed 64-bit field, it can put the high half in the low one's
 * register. */
static bool write_insertion(const struct ptx_statement *statement, FILE *out)
{
	char *const *operands = statement->operands;
	uint64_t start, length;
	if (strcmp(statement->opcode, "bfi.b64") != 0 || !read_constant(operands[3], &start) ||
	    !read_constant(operands[4], &length) || start >= 64 || length >= 64)
		return false;
	uint64_t mask = ((UINT64_C(1) << length) - 1) << start;
	fprintf(out,
		"{\n.reg .b64 %%structpipe_new, %%structpipe_old;\n"
		"shl.b64 %%structpipe_new, %s, %" PRIu64 ";\n"
		"and.b64 %%structpipe_new, %%structpipe_new, 0x%" PRIx64 ";\n"
		"and.b64 %%structpipe_old, %s, 0x%" PRIx64 ";\n"
		"%s or.b64 %s, %%structpipe_new, %%structpipe_old;\n}",
		operands[1], start, mask, operands[2], ~mask, statement->guard, operands[0]);
	return true;
}

/* It takes two constants that are added to products for the same if their low halves are, as those
 * for the bit-fields in a word's high half are. */
static bool write_high_sum(const struct ptx_statement *statement, FILE *out)
{
	char *const *operands = statement->operands;
	bool multiplies = strcmp(statement->opcode, "mad.lo.s64") == 0;
	uint64_t term;
	if ((!multiplies && strcmp(statement->opcode, "add.s64") != 0) ||
	    !read_constant(operands[2 + multiplies], &term) || (uint32_t)term != 0 || term == 0)
		return false;
	fputs("{\n.reg .b64 %structpipe_new;\n.reg .b32 %structpipe_low, %structpipe_high;\n", out);
	if (multiplies)
		fprintf(out, "mul.lo.s64 %%structpipe_new, %s, %s;\n", operands[1], operands[2]);
	fprintf(out,
		"mov.b64 {%%structpipe_low, %%structpipe_high}, %s;\n"
		"add.u32 %%structpipe_high, %%structpipe_high, 0x%" PRIx64 ";\n"
		"%s mov.b64 %s, {%%structpipe_low, %%structpipe_high};\n}",
		multiplies ? "%structpipe_new" : operands[1], term >> 32, statement->guard,
		operands[0]);
	return true;
}

/* It makes such constants of its own, when it moves a sum into the high half. */
static bool write_high_product(const struct ptx_statement *statement, FILE *out)
{
	char *const *operands = statement->operands;
	uint64_t factor;
	if (!read_constant(operands[2], &factor))
		return false;
	if (strcmp(statement->opcode, "shl.b64") == 0)
		factor = factor > 32 && factor < 64 ? UINT64_C(1) << factor : 0;
	else if (strcmp(statement->opcode, "mul.lo.s64") != 0)
		return false;
	if ((uint32_t)factor != 0 || factor == 0)
		return false;
	fprintf(out,
		"{\n.reg .b32 %%structpipe_high;\n"
		"cvt.u32.u64 %%structpipe_high, %s;\n"
		"mul.lo.u32 %%structpipe_high, %%structpipe_high, 0x%" PRIx64 ";\n"
		"%s mov.b64 %s, {0, %%structpipe_high};\n}",
		operands[1], factor >> 32, statement->guard, operands[0]);
	return true;
}

char *ptx_avoid_faults(const char *text)
{
	struct writer writer;
	FILE *out = writer_open(&writer);
	const char *written = text;
	bool changes = false;
	for (struct ptx_function function; ptx_read_function(&text, &function);) {
		for (size_t i = 0; i < function.count && ptx_is_ours(function.name); i++) {
			const struct ptx_statement *statement = &function.statements[i];
			fwrite(written, 1, (size_t)(statement->start - written), out);
			bool replaced = write_insertion(statement, out) ||
					write_high_sum(statement, out) ||
					write_high_product(statement, out);
			written = replaced ? statement->end : statement->start;
			changes |= replaced;
		}
		ptx_function_finish(&function);
	}
	fputs(written, out);
	char *changed = writer_close(&writer);
	if (changes)
		return changed;
	free(changed);
	return NULL;
}
