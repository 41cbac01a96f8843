/* Checking CUDA calls. */
#pragma once

#include <cuda_runtime_api.h>
#include <errno.h>

#include "base/error.h"

/* Returns from a function that has a struct error *error, if the call fails. */
#define CHECK_CUDA(call)                                                                           \
	do {                                                                                       \
		cudaError_t status_ = (call);                                                      \
		if (status_ != cudaSuccess)                                                        \
			return error_set(error, EIO, "%s: %s", cudaGetErrorString(status_),        \
					 #call);                                                   \
	} while (0)
