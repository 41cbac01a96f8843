/* Rewrites preprocessed C into the CUDA C++ that means the same, keeping its line numbers. The
 * result belongs after gpu/prelude.cuh, in that file's namespace. */
#pragma once

#include <stdio.h>

#include "compile/transform.h"

/* text must be C that the compiler has accepted, after the passes of rewrite.h. */
void translate_to_cuda(const char *text, const struct transform *transform, FILE *out);
