/* The .npy header for records of a layout, as they lie in memory. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "layout/layout.h"

/* The dtype of a record, or of its elements if it is an array, as numpy.save spells it. The caller
 * frees it. */
char *npy_header_descr(const struct layout *layout);

/* Its size does not depend on count, so it can be written again over itself. */
void npy_header_write(const struct layout *layout, uint64_t count, FILE *out);
