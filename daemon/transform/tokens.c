#include "transform/tokens.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static bool is_word_character(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '\\' ||
	       (unsigned char)c >= 0x80;
}

static const char *skip_quoted(const char *at)
{
	char quote = *at++;
	while (*at != '\0' && *at != '\n' && *at != quote)
		at += at[0] == '\\' && at[1] != '\0' ? 2 : 1;
	return *at == quote ? at + 1 : at;
}

static const char *skip_token(const char *at, enum token_kind *kind)
{
	if (*at == '"' || *at == '\'') {
		*kind = TOKEN_LITERAL;
		return skip_quoted(at);
	}
	if (!is_word_character(*at)) {
		*kind = TOKEN_PUNCTUATION;
		return at + 1;
	}
	*kind = isdigit((unsigned char)*at) ? TOKEN_LITERAL : TOKEN_WORD;
	while (is_word_character(*at) || (*kind == TOKEN_LITERAL && *at == '.'))
		at++;
	return at;
}

/* Follows a line such as: # 12 "file.c" 2 */
static bool read_line_marker(const char *at, struct token *place)
{
	if (at[1] != ' ' || !isdigit((unsigned char)at[2]))
		return false;
	char *rest;
	place->line = (unsigned)strtoul(at + 2, &rest, 10) - 1;
	if (rest[0] == ' ' && rest[1] == '"') {
		place->file = rest + 2;
		place->file_length = MAX((int)(skip_quoted(rest + 1) - place->file) - 1, 0);
	}
	return true;
}

static void pair_brackets(struct token *tokens, size_t count)
{
	size_t *open = memory_alloc(count + 1, sizeof(*open));
	size_t depth = 0;
	for (size_t i = 0; i < count; i++) {
		if (tokens[i].kind != TOKEN_PUNCTUATION)
			continue;
		if (strchr("([{", *tokens[i].text) != NULL) {
			open[depth++] = i;
		} else if (strchr(")]}", *tokens[i].text) != NULL && depth > 0) {
			depth--;
			tokens[open[depth]].span = i - open[depth];
		}
	}
	free(open);
}

struct token *tokens_split(const char *text)
{
	size_t count = 0;
	size_t capacity = 1024;
	struct token *tokens = memory_alloc(capacity, sizeof(*tokens));
	struct token next = {.file = "", .line = 1};
	for (const char *at = text; *at != '\0';) {
		if (isspace((unsigned char)*at)) {
			next.line += *at == '\n';
			next.gap = *at == '\n' ? 0 : next.gap + 1;
			at++;
			continue;
		}
		next.text = at;
		if (*at == '#') {
			next.kind = TOKEN_DIRECTIVE;
			at += strcspn(at, "\n");
			if (read_line_marker(next.text, &next))
				continue;
		} else {
			at = skip_token(at, &next.kind);
		}
		next.length = (int)(at - next.text);
		tokens[count++] = next;
		next.gap = 0;
		if (count == capacity) {
			capacity *= 2;
			tokens = memory_resize(tokens, capacity, sizeof(*tokens));
		}
	}
	tokens[count] = (struct token){.kind = TOKEN_END, .text = "", .file = ""};
	pair_brackets(tokens, count);
	return tokens;
}

bool token_is(const struct token *token, const char *text)
{
	return strncmp(token->text, text, (size_t)token->length) == 0 &&
	       text[token->length] == '\0';
}

const struct token *token_skip(const struct token *token)
{
	return token->kind == TOKEN_END ? token : token + token->span + 1;
}

static const struct token *skip_attributes(const struct token *token)
{
	while (token_is(token, "__attribute__") || token_is(token, "__attribute"))
		token = token_skip(token + 1);
	return token;
}

bool tokens_read_specifier(const struct token *token, struct specifier *specifier)
{
	if (!token_is(token, "struct") && !token_is(token, "union") && !token_is(token, "enum"))
		return false;
	*specifier = (struct specifier){0};
	token = skip_attributes(token + 1);
	if (token->kind == TOKEN_WORD)
		specifier->tag = token++;
	if (token_is(token, "{")) {
		specifier->body = token;
		token = skip_attributes(token_skip(token));
	}
	specifier->end = token;
	return true;
}

struct declaration tokens_read_declaration(const struct token *start)
{
	if (start->kind == TOKEN_DIRECTIVE)
		return (struct declaration){start + 1, NULL};
	const struct token *name = NULL;
	bool initialised = false;
	const struct token *token = start;
	while ((token = skip_attributes(token))->kind != TOKEN_END && !token_is(token, ";")) {
		struct specifier specifier;
		if (tokens_read_specifier(token, &specifier)) {
			token = specifier.end;
			continue;
		}
		if (token_is(token, "{") && !initialised)
			return (struct declaration){token_skip(token), name};
		initialised |= token_is(token, "=");
		if (token->kind == TOKEN_WORD && token_is(token + 1, "("))
			name = token;
		token = token_skip(token);
	}
	return (struct declaration){token_skip(token), NULL};
}

const struct token *tokens_find_function(const struct token *tokens, const char *name)
{
	while (tokens->kind != TOKEN_END) {
		struct declaration declaration = tokens_read_declaration(tokens);
		if (declaration.function != NULL && token_is(declaration.function, name))
			return declaration.function;
		tokens = declaration.end;
	}
	return NULL;
}
