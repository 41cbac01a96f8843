/* What the hand-written kernels share. */
#pragma once

#include <cuda_runtime.h>
#include <stddef.h>
#include <stdint.h>

constexpr unsigned block_threads = 256;

template <typename... Parameters, typename... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), size_t blocks, cudaStream_t stream,
		   Arguments... arguments)
{
	kernel<<<unsigned(blocks), block_threads, 0, stream>>>(
		static_cast<Parameters>(arguments)...);
	return cudaGetLastError();
}

__device__ inline size_t thread_index()
{
	return size_t(blockIdx.x) * block_threads + threadIdx.x;
}
