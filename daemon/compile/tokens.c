#include "compile/tokens.h"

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

static const char *skip_punctuation(const char *at)
{
	static const char *const long_ones[] = {
		"<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==",
		"!=",  "&&",  "||",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=",
	};
	for (size_t i = 0; i < ARRAY_LENGTH(long_ones); i++)
		if (strncmp(at, long_ones[i], strlen(long_ones[i])) == 0)
			return at + strlen(long_ones[i]);
	return at + 1;
}

static const char *skip_number(const char *at)
{
	while (is_word_character(*at) || *at == '.')
		at += strchr("eEpP", at[0]) != NULL && (at[1] == '+' || at[1] == '-') ? 2 : 1;
	return at;
}

static const char *skip_token(const char *at, enum token_kind *kind)
{
	*kind = TOKEN_LITERAL;
	const char *quote = at + (strncmp(at, "u8", 2) == 0 ? 2 : strchr("LuU", *at) != NULL);
	if (*quote == '"' || *quote == '\'')
		return skip_quoted(quote);
	if (isdigit((unsigned char)at[at[0] == '.']))
		return skip_number(at);
	if (!is_word_character(*at)) {
		*kind = TOKEN_PUNCTUATION;
		return skip_punctuation(at);
	}
	*kind = TOKEN_WORD;
	while (is_word_character(*at))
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
			tokens[open[depth]].span = tokens[i].back = i - open[depth];
		}
	}
	free(open);
}

struct token *tokens_split(const char *text)
{
	size_t count = 1;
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
	tokens[0] = tokens[count] = (struct token){.kind = TOKEN_END, .text = "", .file = ""};
	pair_brackets(tokens, count);
	return tokens + 1;
}

void tokens_destroy(struct token *tokens)
{
	free(tokens - 1);
}

bool token_is(const struct token *token, const char *text)
{
	return strncmp(token->text, text, (size_t)token->length) == 0 &&
	       text[token->length] == '\0';
}

bool token_equals(const struct token *token, const struct token *other)
{
	return token->length == other->length &&
	       memcmp(token->text, other->text, (size_t)token->length) == 0;
}

bool token_in(const struct token *token, const char *texts)
{
	while (*texts != '\0') {
		size_t length = strcspn(texts, " ");
		if (length == (size_t)token->length && memcmp(texts, token->text, length) == 0)
			return true;
		texts += length + (texts[length] == ' ');
	}
	return false;
}

int token_blame(const struct token *token, int rc, struct error *error)
{
	error_prefix(error, "%.*s:%u", token->file_length, token->file, token->line);
	return rc;
}

const struct token *token_skip(const struct token *token)
{
	return token->kind == TOKEN_END ? token : token + token->span + 1;
}

/* The inner bracket of an __attribute__((...)) or a [[...]] that starts here, or NULL. */
static const struct token *find_attribute_list(const struct token *token)
{
	if (token_is(token, "[") && token_is(token + 1, "["))
		return token + 1;
	return token_in(token, "__attribute__ __attribute") && token_is(token + 1, "(") ? token + 2
											: NULL;
}

const struct token *tokens_skip_attributes(const struct token *token)
{
	for (const struct token *list; (list = find_attribute_list(token)) != NULL;)
		token = token_skip(list - 1);
	return token;
}

static bool names_attribute(const struct token *token, const char *name)
{
	struct token bare = *token;
	if (bare.length > 4 && strncmp(bare.text, "__", 2) == 0) {
		bare.text += 2;
		bare.length -= 4;
	}
	return token_is(&bare, name);
}

const struct token *tokens_find_attribute(const struct token *start, const struct token *end,
					  const char *name)
{
	for (; start < end; start = token_skip(start)) {
		const struct token *list = find_attribute_list(start);
		if (list == NULL)
			continue;
		for (const struct token *token = list + 1; token < list + list->span;
		     token = token_skip(token))
			if (names_attribute(token, name))
				return token;
	}
	return NULL;
}

bool tokens_read_specifier(const struct token *token, struct specifier *specifier)
{
	if (!token_is(token, "struct") && !token_is(token, "union") && !token_is(token, "enum"))
		return false;
	*specifier = (struct specifier){0};
	token = tokens_skip_attributes(token + 1);
	if (token->kind == TOKEN_WORD)
		specifier->tag = token++;
	if (token_is(token, "{")) {
		specifier->body = token;
		token = tokens_skip_attributes(token_skip(token));
	}
	specifier->end = token;
	return true;
}

const struct token *tokens_next_enumerator(const struct token *body, const struct token *after)
{
	const struct token *end = body + body->span;
	while (after != body && after < end && !token_is(after, ","))
		after = token_skip(after);
	while (after < end && after->kind != TOKEN_WORD)
		after++;
	return after < end ? after : NULL;
}

struct declaration tokens_read_declaration(const struct token *start)
{
	if (start->kind == TOKEN_DIRECTIVE)
		return (struct declaration){start + 1, NULL};
	const struct token *name = NULL;
	bool initialised = false;
	const struct token *token = start;
	while ((token = tokens_skip_attributes(token))->kind != TOKEN_END &&
	       !token_is(token, ";")) {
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
