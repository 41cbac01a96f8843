/* Finds a transform that reaches outside its arguments. In a batch it would read or overwrite the
 * neighbouring records, and nothing would fail. */
#pragma once

#include "compile/transform.h"

struct bounds_verdict {
	size_t tried; /* Without the records that crash wherever they lie. */
	/* The first that reaches outside, and where: "past the end of *in", or NULL for none. */
	size_t first;
	const char *place;
	size_t alike; /* How many reach there. */
};

/* Runs the first few records one at a time, with each argument in turn beside memory that faults.
 * The calling thread must have no guard. */
int bounds_try(const struct transform *transform, const void *records, size_t count,
	       struct bounds_verdict *verdict, struct error *error);
