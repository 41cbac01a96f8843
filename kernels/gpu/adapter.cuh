/* What it takes to present the glue, which daemon/compile/glue.h describes, to the kernels. */
#include "cells.cuh"
#include "kernel.cuh"

/* A record type as something that can be declared and assigned: not const, and not an array. */
template <class Type>
struct structpipe_plain {
	using type = Type;
};

template <class Type>
struct structpipe_plain<const Type> : structpipe_plain<Type> {
};

template <class Type, unsigned long length>
struct structpipe_plain<Type[length]> {
	struct type {
		typename structpipe_plain<Type>::type items[length];
	};
};

template <class Type, unsigned long length>
struct structpipe_plain<const Type[length]> : structpipe_plain<Type[length]> {
};

#if STRUCTPIPE_BOOLS_input > 0
/* Runs first, with a thread for each bool, because compiled code takes for granted that one holds 0
 * or 1. */
extern "C" __global__ void structpipe_mend_kernel(unsigned char *records, unsigned count)
{
	const unsigned long long index = blockIdx.x * (unsigned long long)blockDim.x + threadIdx.x;
	const unsigned long long record = index / STRUCTPIPE_BOOLS_input;
	if (record >= count)
		return;
	unsigned char *byte = records + record * STRUCTPIPE_INPUT_SIZE +
			      structpipe_c::structpipe_bool_input(index % STRUCTPIPE_BOOLS_input);
	if (*byte > 1)
		*byte = 1;
}
#endif
