/* Fills a field of Params from a file: a .npy array, or the field's raw bytes. */
#pragma once

#include "transform/layout.h"

/* A .npy array must have the field's shape, and every value must fit the field's type unchanged.
 * Blocks. */
int params_file_load(const struct layout_field *place, void *params, const char *path,
		     struct error *error);
