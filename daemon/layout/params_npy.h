/* Fills a field of Params from a .npy array. */
#pragma once

#include "base/file.h"
#include "layout/layout.h"

/* The array must have the field's shape, and the members of structs go by name. Floats are rounded;
 * any other value must fit unchanged. */
int params_npy_load(const struct layout_field *place, void *params, const struct blob *file,
		    struct error *error);
