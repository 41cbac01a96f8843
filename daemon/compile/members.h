/* The members of a struct or union, read from the tokens of its body. */
#pragma once

#include "compile/tokens.h"

/* In "unsigned a : 3, *b[2];" each of the two has the same specifiers and its own declarator. */
struct member {
	const struct token *specifiers, *specifiers_end;
	const struct token *declarator; /* Empty for an anonymous struct or union. */
	const struct token *end;        /* The comma or semicolon. */

	const struct token *name;              /* Of a bit-field, unless it has none. */
	const struct token *width, *width_end; /* NULL unless it is a bit-field. */
};

/* Moves to the next member of the body, an opening brace. Start with a zeroed member. */
bool members_next(const struct token *body, struct member *member);

/* The opening brace, if token starts the definition of a struct or union; else NULL. */
const struct token *members_body(const struct token *token);
