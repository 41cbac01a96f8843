/* Preprocessed C as tokens, and as much of its grammar as it takes to find declarations. The
 * compiler judges the text; on text that it would refuse, these calls only promise to return. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum token_kind {
	TOKEN_END,
	TOKEN_WORD,
	TOKEN_LITERAL,
	TOKEN_PUNCTUATION,
	TOKEN_DIRECTIVE, /* A whole #pragma line. */
};

/* Points into the text, which must outlive it. */
struct token {
	enum token_kind kind;
	int length;
	const char *text;
	const char *file; /* As in the line marker, without the quotes. */
	int file_length;
	unsigned line;
	int gap;     /* Blank characters before it on its line. */
	size_t span; /* For an opening bracket, the distance to its partner; otherwise 0. */
	size_t back; /* The same for a closing one. */
};

/* An array with a TOKEN_END at its end, and another before its start. */
struct token *tokens_split(const char *text);
void tokens_destroy(struct token *tokens);

bool token_is(const struct token *token, const char *text);
bool token_equals(const struct token *token, const struct token *other);

/* Whether it is one of the texts, which single spaces separate. */
bool token_in(const struct token *token, const char *texts);

/* Puts "FILE:LINE: " before the error, and returns rc. */
int token_blame(const struct token *token, int rc, struct error *error);

/* The next token, or the one after the partner of an opening bracket. Stops at the end. */
const struct token *token_skip(const struct token *token);

/* The first token that is no part of an __attribute__((...)) or a [[...]]. */
const struct token *tokens_skip_attributes(const struct token *token);

/* The first attribute of that name, with or without its underscores, among the tokens and outside
 * their brackets; or NULL. */
const struct token *tokens_find_attribute(const struct token *start, const struct token *end,
					  const char *name);

/* "struct", "union" or "enum", with what belongs to it. */
struct specifier {
	const struct token *tag;  /* Or NULL. */
	const struct token *body; /* The opening brace, or NULL. */
	const struct token *end;  /* Beyond the attributes that follow a body. */
};

/* False if token is none of the three keywords. */
bool tokens_read_specifier(const struct token *token, struct specifier *specifier);

/* The name of the enumerator that follows after, which is an enum's brace or a name in it; NULL at
 * the end. */
const struct token *tokens_next_enumerator(const struct token *body, const struct token *after);

/* One declaration, definition or directive at file scope. */
struct declaration {
	const struct token *end;
	const struct token *function; /* The name, if it defines a function; else NULL. */
};

struct declaration tokens_read_declaration(const struct token *start);

/* The name in the definition of a function, which its parameter list follows; or NULL. */
const struct token *tokens_find_function(const struct token *tokens, const char *name);
