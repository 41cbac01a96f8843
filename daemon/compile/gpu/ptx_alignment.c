/* ptx_allow_misalignment. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/writer.h"
#include "compile/gpu/ptx_values.h"

#define WIDEST_ACCESS 32

struct access {
	const struct ptx_statement *statement;
	bool is_load;
	const char *space; /* ".shared", or "" for a generic address. */
	const char *type;  /* ".v2.f32" */
	int size;
	char base[1024];
	long long offset;
};

static bool read_access(const struct ptx_statement *statement, struct access *access)
{
	const char *opcode = statement->opcode;
	bool is_load = ptx_is(statement, "ld") || ptx_is(statement, "ldu");
	if ((!is_load && !ptx_is(statement, "st")) || strstr(opcode, ".param") != NULL)
		return false;
	*access = (struct access){statement, is_load, .space = "", .type = strrchr(opcode, '.')};
	static const char *const spaces[] = {".global", ".shared", ".local", ".const"};
	for (size_t i = 0; i < ARRAY_LENGTH(spaces); i++)
		if (strstr(opcode, spaces[i]) != NULL)
			access->space = spaces[i];
	access->size = (int)strtol(access->type + 2, NULL, 10) / 8;
	if (access->type - opcode > 3 && strncmp(access->type - 3, ".v", 2) == 0) {
		access->type -= 3;
		access->size *= access->type[2] - '0';
	}
	const char *address = statement->operands[is_load] + 1;
	size_t length = strcspn(address, "+]");
	snprintf(access->base, sizeof(access->base), "%.*s", (int)length, address);
	access->offset = strtoll(address + length + (address[length] == '+'), NULL, 0);
	return access->size > 1 && length < sizeof(access->base);
}

/* Moves the bytes one at a time, through a place that is aligned. */
static void write_detour(const struct access *access, FILE *out)
{
	const char *value = access->statement->operands[!access->is_load];
	if (!access->is_load)
		fprintf(out, "st.local%s [structpipe_aligned], %s;\n", access->type, value);
	for (int i = 0; i < access->size; i++) {
		char *far = memory_printf("[%s+%lld]", access->base, access->offset + i);
		char *near = memory_printf("[structpipe_aligned+%d]", i);
		fprintf(out, "ld%s.u8 %%structpipe_bits, %s;\nst%s.u8 %s, %%structpipe_bits;\n",
			access->is_load ? access->space : ".local", access->is_load ? far : near,
			access->is_load ? ".local" : access->space, access->is_load ? near : far);
		free(near);
		free(far);
	}
	if (access->is_load)
		fprintf(out, "ld.local%s %s, [structpipe_aligned];\n", access->type, value);
}

static void write_tolerant(const struct access *access, FILE *out)
{
	const struct ptx_statement *statement = access->statement;
	fputs("{\n.reg .b32 %structpipe_bits;\n.reg .pred %structpipe_odd;\n", out);
	const char *guard = statement->guard;
	if (*guard != '\0')
		fprintf(out, "@%s%s bra structpipe_done;\n", guard[1] == '!' ? "" : "!",
			guard + 1 + (guard[1] == '!'));
	if (access->base[0] == '%') {
		/* cvt takes the low half of a register that is wider than its type. */
		fprintf(out,
			"cvt.u32.u32 %%structpipe_bits, %s;\n"
			"add.s32 %%structpipe_bits, %%structpipe_bits, %lld;\n"
			"and.b32 %%structpipe_bits, %%structpipe_bits, %d;\n"
			"setp.ne.s32 %%structpipe_odd, %%structpipe_bits, 0;\n"
			"@%%structpipe_odd bra structpipe_detour;\n"
			"%.*s\nbra structpipe_done;\nstructpipe_detour:\n",
			access->base, access->offset % access->size, access->size - 1,
			(int)(statement->end - statement->start), statement->start);
	}
	write_detour(access, out);
	fputs("structpipe_done:\n}", out);
}

/* Writes the text from *written up to the function's last change, and moves *written there. */
static void write_function(struct ptx_values *values, const struct ptx_function *function,
			   const char **written, FILE *out)
{
	ptx_values_analyse(values, function);
	bool has_room = false;
	for (size_t i = 0; i < function->count; i++) {
		const struct ptx_statement *statement = &function->statements[i];
		struct access access;
		if (!read_access(statement, &access) ||
		    ptx_values_are_aligned(values, access.base, access.offset, access.size))
			continue;
		if (!has_room) {
			fwrite(*written, 1, (size_t)(function->body - *written), out);
			fprintf(out, "\n.local .align %d .b8 structpipe_aligned[%d];",
				WIDEST_ACCESS, WIDEST_ACCESS);
			*written = function->body;
			has_room = true;
		}
		fwrite(*written, 1, (size_t)(statement->start - *written), out);
		write_tolerant(&access, out);
		*written = statement->end;
	}
}

char *ptx_allow_misalignment(const char *text)
{
	struct ptx_values values;
	ptx_values_init(&values, text);
	struct writer writer;
	FILE *out = writer_open(&writer);
	const char *written = text;
	const char *next = text;
	for (struct ptx_function function; ptx_read_function(&next, &function);) {
		if (ptx_is_ours(function.name))
			write_function(&values, &function, &written, out);
		ptx_function_finish(&function);
	}
	ptx_values_finish(&values);
	fputs(written, out);
	char *changed = writer_close(&writer);
	if (written != text)
		return changed;
	free(changed);
	return NULL;
}
