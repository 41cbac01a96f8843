/* Finds a transform that reaches outside its arguments. In a batch it would read or overwrite the
 * neighbouring records, and nothing would fail. */
#pragma once

#include "compile/transform.h"

struct bounds_verdict {
	size_t tried; /* Without the records that crash wherever they lie. */
	size_t outside;
	struct error first; /* Of those. */
};

/* Runs the first few records one at a time, with each argument in turn beside memory that faults.
 * The calling thread must have no guard. */
int bounds_try(const struct transform *transform, const void *records, size_t count,
	       struct bounds_verdict *verdict, struct error *error);
