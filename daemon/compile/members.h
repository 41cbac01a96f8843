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

/* The opening brace, if the member is an anonymous struct or union; else NULL. */
const struct token *members_anonymous_body(const struct member *member);

/* These three suit any declaration. A modifier is a specifier that names no type, such as const,
 * static or an attribute. */
const struct token *members_skip_modifiers(const struct token *token);
const struct token *members_skip_specifiers(const struct token *token);

/* The name that a declarator declares, or NULL. */
const struct token *members_find_name(const struct token *declarator);
