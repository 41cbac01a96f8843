/* Filling and comparing buffers on the GPU. Sizes are in bytes, and multiples of 4. */
#pragma once

#include <cuda_runtime_api.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum data_pattern {
	DATA_RANDOM,
	DATA_RANDOM_FINITE, /* Of ordinary size, whether read as floats or as doubles. */
	DATA_POISON,
};

/* A pattern depends on the offset alone, so a short buffer gets the start of a long one. */
cudaError_t data_fill(void *data, size_t size, enum data_pattern pattern, cudaStream_t stream);

/* Waits for the stream, and gives the offset of the first word that differs, or size. */
cudaError_t data_compare(const void *left, const void *right, size_t size, size_t *offset,
			 cudaStream_t stream);

#ifdef __cplusplus
}
#endif
