/* A histogram's arithmetic on the CPU. A value is one of its records. */
#pragma once

#include "compile/keeping.h"

/* What a bin holds. Signed integers add as unsigned ones do. */
enum bin_type {
	BIN_COUNT,
	BIN_UINT32,
	BIN_UINT64,
	BIN_FLOAT,
	BIN_DOUBLE,
};

enum bin_type bins_type(const struct keeping *keeping);

/* Adds each marks for each of the records, by number, to its value. */
void bins_add(const struct keeping *keeping, const void *marks, size_t each,
	      const unsigned *records, void *const *values, size_t count);

void bins_merge(const struct keeping *keeping, void *into, const void *later);
