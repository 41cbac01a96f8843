/* Clang 14 describes a bit-field as wide as its type as a plain member, even where it starts inside
 * a byte. This finds such a member's bits in a constant that the compiler has laid out. */
#pragma once

#include "compile/compiler.h"
#include "compile/tokens.h"
#include "compile/transform.h"

/* Corrects the transform's layouts. tokens are those of its source. */
int full_width_locate(struct transform *transform, const struct compiler *compiler,
		      const struct token *tokens, struct error *error);
