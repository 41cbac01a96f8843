/* Turns a CUDA status into one of our errors. */
#pragma once

#include <cuda_runtime_api.h>
#include <errno.h>

#include "base/error.h"
#include "base/log.h"

static inline int cuda_check(cudaError_t status, const char *doing, struct error *error)
{
	if (status == cudaSuccess)
		return 0;
	error_format(error, "cannot %s: %s", doing, cudaGetErrorString(status));
	return status == cudaErrorMemoryAllocation ? -ENOMEM : -EIO;
}

/* For a call that frees something, where a failure leaves nothing to do but say so. */
static inline void cuda_release(cudaError_t status)
{
	if (status != cudaSuccess)
		log_warning("cannot release a GPU resource: %s", cudaGetErrorString(status));
}

/* For a call that is false only when another batch has failed. */
#define CUDA_IN_ORDER(call) CUDA_TRY((call) ? cudaSuccess : cudaErrorLaunchFailure)

/* For a function that returns a cudaError_t: leaves it at the first call that fails. */
#define CUDA_TRY(call)                                                                             \
	do {                                                                                       \
		cudaError_t status_ = (call);                                                      \
		if (status_ != cudaSuccess)                                                        \
			return status_;                                                            \
	} while (0)
