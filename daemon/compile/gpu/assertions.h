/* Checks that the GPU's compiler lays the records out as the CPU's did. */
#pragma once

#include <stdio.h>

#include "compile/transform.h"

/* C, to follow the glue. */
void assertions_write(const struct transform *transform, FILE *out);

/* No constant expression can tell where a bit-field lies. So the optimiser works that out, and
 * leaves its verdict in the PTX for this call. */
int assertions_check(const struct transform *transform, const char *ptx, struct error *error);
