/* A transform runs on many threads and on the GPU, so it may keep no state and call nothing that
 * only the host has. */
#pragma once

#include "compile/debug_info.h"
#include "compile/tokens.h"

/* Refuses, by name, a mutable global or static local, an atomic, a constructor, and anything used
 * but not defined that is not in libc/functions.h. info is from an unoptimised build of tokens. */
int purity_check(struct debug_info *info, const struct token *tokens, struct error *error);
