/* What is certain about the low bits of each register and each variable's address in PTX. */
#pragma once

#include "compile/gpu/ptx.h"

struct ptx_values {
	void *variables, *registers; /* Trees. */
};

/* Takes the variables from the whole text. */
void ptx_values_init(struct ptx_values *values, const char *text);
void ptx_values_finish(struct ptx_values *values);

/* Works out the registers of a function, in place of those of the last one. */
void ptx_values_analyse(struct ptx_values *values, const struct ptx_function *function);

/* Whether operand + offset is always a multiple of size, a power of two. */
bool ptx_values_are_aligned(const struct ptx_values *values, const char *operand, long long offset,
			    int size);
