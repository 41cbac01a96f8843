/* Layouts as NumPy spells them. Any thread. */
#pragma once

#include <jansson.h>

#include "layout/layout.h"

/* What numpy.dtype() takes: a string, or a dictionary for a struct or union. An array of those is
 * the list [dictionary, shape], which NumPy wants as a tuple. The caller owns the reference. */
json_t *layout_numpy_dtype(const struct layout *layout);

/* The lengths of an array of any rank. The caller owns the reference. */
json_t *layout_numpy_shape(const struct layout *layout);
