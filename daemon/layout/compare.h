/* How far two arrays of records differ, field by field. Any NaN equals any other, and the parts
 * of a complex number are measured against its magnitude. */
#pragma once

#include <stddef.h>

#include "layout/layout.h"

struct difference {
	size_t records;            /* That differ at all. */
	double absolute, relative; /* The largest in any field. */
};

struct difference layout_compare(const struct layout *layout, const void *left, const void *right,
				 size_t count);

/* A value that differs by more than rounding explains. */
struct mismatch {
	size_t record;
	char field[256]; /* Such as ".point[2].x"; empty if the record is one value. */
	char left[48], right[48];
};

/* Finds the first. If exact, every difference counts. Otherwise one counts if it is over a
 * thousandth of the largest magnitude that the field has in these records, and over 1 in an
 * integer: a last bit of sin can survive a subtraction that leaves little else. */
bool layout_find_mismatch(const struct layout *layout, const void *left, const void *right,
			  size_t count, bool exact, struct mismatch *mismatch);
