#include "compile/gpu/ptx.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define BLANKS " \t\r\n"

/* Leaves out the blanks. */
static char *copy(const char *start, const char *end)
{
	char *text = memory_alloc((size_t)(end - start) + 1, 1);
	for (char *to = text; start < end; start++)
		if (!isspace((unsigned char)*start))
			*to++ = *start;
	return text;
}

static const char *read_word(const char *at, char **word)
{
	const char *end = at + strcspn(at, BLANKS ";");
	*word = copy(at, end);
	return end + strspn(end, BLANKS);
}

static const char *read_operand(const char *at, char **operand)
{
	const char *end = at;
	for (int depth = 0; strchr(depth > 0 ? ";" : ",;", *end) == NULL; end++)
		depth += (strchr("{[(", *end) != NULL) - (strchr("}])", *end) != NULL);
	*operand = copy(at, end);
	return end + (*end == ',');
}

static const char *read_statement(const char *at, struct ptx_statement *statement)
{
	statement->start = at;
	if (*at == '@')
		at = read_word(at, &statement->guard);
	else
		statement->guard = memory_strdup("");
	at = read_word(at, &statement->opcode);
	for (size_t i = 0; i < PTX_MAX_OPERANDS; i++)
		at = read_operand(at, &statement->operands[i]);
	at = strchrnul(at, ';');
	return statement->end = at + (*at == ';');
}

static const char *read_body(const char *at, struct ptx_function *function)
{
	size_t capacity = 0;
	int depth = 0;
	do {
		size_t word = strcspn(at, BLANKS ";");
		if (*at == '{' || *at == '}') {
			depth += *at++ == '{' ? 1 : -1;
		} else if (strncmp(at, "//", 2) == 0 ||
			   (word == 4 && strncmp(at, ".loc", 4) == 0)) {
			at = strchrnul(at, '\n');
		} else if (word > 0 && at[word - 1] == ':') {
			at += word;
		} else if (*at == '.' || *at == ';') {
			at = strchrnul(at, ';');
			at += *at == ';';
		} else {
			if (function->count == capacity) {
				capacity = 2 * capacity + 64;
				function->statements = memory_resize(function->statements, capacity,
								     sizeof(*function->statements));
			}
			at = read_statement(at, &function->statements[function->count++]);
		}
		at += strspn(at, BLANKS);
	} while (depth > 0 && *at != '\0');
	return at;
}

/* In ".visible .func (.param .b32 result) name(", from the directive on. */
static char *read_name(const char *at)
{
	at += strcspn(at, BLANKS);
	at += strspn(at, BLANKS);
	if (*at == '(')
		at = strchrnul(at, ')') + 1;
	at += strspn(at, BLANKS);
	return copy(at, at + strcspn(at, BLANKS "("));
}

bool ptx_read_function(const char **text, struct ptx_function *function)
{
	for (const char *line = *text, *end; *line != '\0'; line = end + (*end == '\n')) {
		end = strchrnul(line, '\n');
		if (*line != '.' || strncmp(line, ".file", 5) == 0)
			continue;
		const char *kernel = memmem(line, (size_t)(end - line), ".entry ", 7);
		const char *head =
			kernel != NULL ? kernel : memmem(line, (size_t)(end - line), ".func ", 6);
		if (head == NULL || head[strcspn(head, "{;")] != '{')
			continue;
		*function =
			(struct ptx_function){.name = read_name(head), .is_kernel = kernel != NULL};
		function->body = strchr(head, '{') + 1;
		*text = read_body(function->body - 1, function);
		return true;
	}
	return false;
}

void ptx_function_finish(struct ptx_function *function)
{
	for (size_t i = 0; i < function->count; i++) {
		struct ptx_statement *statement = &function->statements[i];
		free(statement->guard);
		free(statement->opcode);
		for (size_t k = 0; k < PTX_MAX_OPERANDS; k++)
			free(statement->operands[k]);
	}
	free(function->statements);
	free(function->name);
}

bool ptx_is(const struct ptx_statement *statement, const char *instruction)
{
	size_t length = strcspn(statement->opcode, ".");
	return length == strlen(instruction) && memcmp(statement->opcode, instruction, length) == 0;
}

bool ptx_is_ours(const char *name)
{
	return strstr(name, "structpipe") != NULL;
}

/* Any cycle has a call through a pointer, or one to a function whose definition is not yet over. */
bool ptx_may_recurse(const char *text)
{
	char *defined = memory_strdup(" ");
	bool found = false;
	for (struct ptx_function function; ptx_read_function(&text, &function);) {
		for (size_t i = 0; i < function.count && !function.is_kernel; i++) {
			const struct ptx_statement *call = &function.statements[i];
			if (!ptx_is(call, "call"))
				continue;
			const char *callee = call->operands[call->operands[0][0] == '('];
			char *word = memory_printf(" %s ", callee);
			found |= callee[0] == '%' ||
				 (ptx_is_ours(callee) && strstr(defined, word) == NULL);
			free(word);
		}
		char *longer = memory_printf("%s%s ", defined, function.name);
		free(defined);
		defined = longer;
		ptx_function_finish(&function);
	}
	free(defined);
	return found;
}
