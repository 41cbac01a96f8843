/* Fills a field of Params from a file: a .npy array, or the field's raw bytes. */
#pragma once

#include "layout/layout.h"

/* Refuses text, and formats that are neither. Blocks. */
int params_file_load(const struct layout_field *place, void *params, const char *path,
		     struct error *error);
