/* How far two arrays of records differ, field by field. Any NaN equals any other. */
#pragma once

#include <stddef.h>

#include "transform/layout.h"

struct difference {
	size_t records;            /* That differ at all. */
	double absolute, relative; /* The largest in any field. */
};

struct difference layout_compare(const struct layout *layout, const void *left, const void *right,
				 size_t count);
