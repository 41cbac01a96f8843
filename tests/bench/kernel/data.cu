#include "data.h"

#include "launch.cuh"

constexpr size_t grid_blocks = 4096;
constexpr size_t grid_threads = grid_blocks * block_threads;

static __device__ unsigned long long first_difference;

static __device__ uint32_t scramble(uint64_t value)
{
	for (int round = 0; round < 3; round++)
		value = (value ^ value >> 31) * 0x9e3779b97f4a7c15 + 1;
	return value >> 32;
}

static __global__ void fill_kernel(uint32_t *data, size_t words, data_pattern pattern)
{
	for (size_t i = thread_index(); i < words; i += grid_threads) {
		uint32_t word = pattern == DATA_POISON ? 0xffa5a5a5 : scramble(i);
		data[i] = pattern == DATA_RANDOM_FINITE ? (word & 0x80ffffff) | 0x3f000000 : word;
	}
}

cudaError_t data_fill(void *data, size_t size, data_pattern pattern, cudaStream_t stream)
{
	return launch(fill_kernel, grid_blocks, stream, data, size / 4, pattern);
}

static __global__ void compare_kernel(const uint32_t *left, const uint32_t *right, size_t words)
{
	for (size_t i = thread_index(); i < words; i += grid_threads) {
		if (left[i] != right[i]) {
			atomicMin(&first_difference, 4ull * i);
			return;
		}
	}
}

cudaError_t data_compare(const void *left, const void *right, size_t size, size_t *offset,
			 cudaStream_t stream)
{
	unsigned long long first = size;
	cudaError_t status = cudaMemcpyToSymbolAsync(first_difference, &first, sizeof(first), 0,
						     cudaMemcpyHostToDevice, stream);
	if (status == cudaSuccess)
		status = launch(compare_kernel, grid_blocks, stream, left, right, size / 4);
	if (status == cudaSuccess)
		status = cudaStreamSynchronize(stream);
	if (status == cudaSuccess)
		status = cudaMemcpyFromSymbol(&first, first_difference, sizeof(first));
	*offset = first;
	return status;
}
