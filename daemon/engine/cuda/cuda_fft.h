/* An fft step on the current GPU. cuFFT is loaded when the first one is made. */
#pragma once

#include <cuda_runtime_api.h>

#include "compile/step.h"

struct cuda_fft;

/* For up to most transforms at a time. -ENOTSUP without cuFFT. Blocks. */
int cuda_fft_create(const struct fft_shape *shape, size_t most, struct cuda_fft **created,
		    struct error *error);
void cuda_fft_destroy(struct cuda_fft *fft);

/* in and out are aligned as a value is, and have room for the most, whatever count is. The last run
 * must be over, or on the same stream. */
cudaError_t cuda_fft_run(struct cuda_fft *fft, const void *in, void *out, size_t count,
			 cudaStream_t stream);
