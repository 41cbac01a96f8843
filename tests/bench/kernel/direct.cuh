/* Kernels in which each thread goes to memory for its own record. */
#pragma once

#include "units.cuh"

template <typename T>
__global__ void naive_kernel(const typename T::In *__restrict__ in,
			     typename T::Out *__restrict__ out)
{
	T::transform(&in[thread_index()], &out[thread_index()]);
}

template <typename T>
cudaError_t launch_naive(const void *in, void *out, size_t count, cudaStream_t stream)
{
	return launch(naive_kernel<T>, count / block_threads, stream, in, out);
}

/* The best that a thread can do alone: the read-only cache and the widest loads and stores. */
template <typename T>
__global__ void ldg_kernel(const Units<typename T::In> *__restrict__ in,
			   Units<typename T::Out> *__restrict__ out)
{
	Units<typename T::In> record;
	Units<typename T::Out> result;
#pragma unroll
	for (unsigned k = 0; k < record.count; k++)
		record.unit[k] = __ldg(&in[thread_index()].unit[k]);
	transform_held<T>(record, result);
#pragma unroll
	for (unsigned k = 0; k < result.count; k++)
		out[thread_index()].unit[k] = result.unit[k];
}

template <typename T>
cudaError_t launch_ldg(const void *in, void *out, size_t count, cudaStream_t stream)
{
	return launch(ldg_kernel<T>, count / block_threads, stream, in, out);
}

/* For the element form, a thread to an element. */
template <typename T>
__global__ void element_kernel(const typename T::In *__restrict__ in, float *__restrict__ out,
			       size_t elements)
{
	size_t i = thread_index();
	if (i < elements)
		out[i] = T::at(&in[i / T::elements], i % T::elements);
}

template <typename T>
cudaError_t launch_elements(const void *in, void *out, size_t count, cudaStream_t stream)
{
	size_t elements = count * T::elements;
	return launch(element_kernel<T>, (elements + block_threads - 1) / block_threads, stream, in,
		      out, elements);
}
