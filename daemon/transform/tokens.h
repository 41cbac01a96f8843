/* Preprocessed C as tokens, and as much of its grammar as it takes to find declarations. The
 * compiler judges the text; on text that it would refuse, these calls only promise to return. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum token_kind {
	TOKEN_END,
	TOKEN_WORD,
	TOKEN_LITERAL,
	TOKEN_PUNCTUATION, /* One character: "->" is two tokens with no gap. */
	TOKEN_DIRECTIVE,   /* A whole #pragma line. */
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
};

/* An array that ends with a TOKEN_END. The caller frees it. */
struct token *tokens_split(const char *text);

bool token_is(const struct token *token, const char *text);

/* The next token, or the one after the partner of an opening bracket. Stops at the end. */
const struct token *token_skip(const struct token *token);

/* "struct", "union" or "enum", with what belongs to it. */
struct specifier {
	const struct token *tag;  /* Or NULL. */
	const struct token *body; /* The opening brace, or NULL. */
	const struct token *end;  /* Beyond the attributes that follow a body. */
};

/* False if token is none of the three keywords. */
bool tokens_read_specifier(const struct token *token, struct specifier *specifier);

/* One declaration, definition or directive at file scope. */
struct declaration {
	const struct token *end;
	const struct token *function; /* The name, if it defines a function; else NULL. */
};

struct declaration tokens_read_declaration(const struct token *start);

/* The name in the definition of a function, which its parameter list follows; or NULL. */
const struct token *tokens_find_function(const struct token *tokens, const char *name);
