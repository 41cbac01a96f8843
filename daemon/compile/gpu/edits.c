#include "compile/gpu/edits.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/writer.h"

struct edit {
	char *before, *after;
	bool dropped;
};

void edits_init(struct edits *edits, const char *text)
{
	*edits = (struct edits){.text = text, .tokens = tokens_split(text)};
	while (edits->tokens[edits->count].kind != TOKEN_END)
		edits->count++;
	edits->of = memory_alloc(edits->count + 1, sizeof(*edits->of));
}

static const char *or_nothing(const char *text)
{
	return text != NULL ? text : "";
}

static void write_edited(const struct edits *edits, const struct token *token, FILE *out)
{
	const struct edit *edit = &edits->of[token - edits->tokens];
	fprintf(out, "%s%.*s%s", or_nothing(edit->before), edit->dropped ? 0 : token->length,
		token->text, or_nothing(edit->after));
}

char *edits_finish(struct edits *edits)
{
	struct writer writer;
	FILE *out = writer_open(&writer);
	const char *written = edits->text;
	for (size_t i = 0; i < edits->count; i++) {
		const struct token *token = &edits->tokens[i];
		fwrite(written, 1, (size_t)(token->text - written), out);
		write_edited(edits, token, out);
		written = token->text + token->length;
		free(edits->of[i].before);
		free(edits->of[i].after);
	}
	fputs(written, out);
	free(edits->of);
	tokens_destroy(edits->tokens);
	return writer_close(&writer);
}

PRINTF_LIKE(3, 0) static void add(char **text, bool in_front, const char *format, va_list arguments)
{
	struct writer writer;
	FILE *out = writer_open(&writer);
	fprintf(out, "%s ", in_front ? "" : or_nothing(*text));
	vfprintf(out, format, arguments);
	fprintf(out, " %s", in_front ? or_nothing(*text) : "");
	free(*text);
	*text = writer_close(&writer);
}

void edits_prepend(struct edits *edits, const struct token *token, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	add(&edits->of[token - edits->tokens].before, true, format, arguments);
	va_end(arguments);
}

void edits_append(struct edits *edits, const struct token *token, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	add(&edits->of[token - edits->tokens].after, false, format, arguments);
	va_end(arguments);
}

void edits_drop(struct edits *edits, const struct token *start, const struct token *end)
{
	for (; start < end; start++)
		edits->of[start - edits->tokens].dropped = true;
}

char *edits_spell(const struct edits *edits, const struct token *start, const struct token *end,
		  bool edited)
{
	struct writer writer;
	FILE *out = writer_open(&writer);
	for (const struct token *token = start; token < end; token++) {
		if (token->kind == TOKEN_DIRECTIVE)
			continue;
		if (edited)
			write_edited(edits, token, out);
		else
			fwrite(token->text, 1, (size_t)token->length, out);
		fputc(' ', out);
	}
	return writer_close(&writer);
}
