/* Where an expression starts and ends among tokens. Ends are exclusive. */
#pragma once

#include "compile/tokens.h"

#define ASSIGNMENT_OPERATORS "= += -= *= /= %= &= |= ^= <<= >>="

/* The start of the postfix expression, such as f(x)[1].a, that ends at end; end if there is none.
 */
const struct token *expression_postfix_start(const struct token *end);

/* The end of the assignment or conditional expression that starts there. */
const struct token *expression_end(const struct token *start);

/* The colon that belongs to a question mark. */
const struct token *expression_colon(const struct token *question);
