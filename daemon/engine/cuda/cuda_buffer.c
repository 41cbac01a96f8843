#include "engine/cuda/cuda_buffer.h"

#include "base/memory.h"
#include "engine/cuda/cuda_check.h"

cudaError_t cuda_buffer_pin(void *memory, size_t size)
{
	return cudaHostRegister(memory, size, cudaHostRegisterPortable | cudaHostRegisterMapped);
}

/* The pages are our own mapping, not cudaMallocHost's, so that they outlive a GPU fault. */
cudaError_t cuda_buffer_init(struct cuda_buffer *buffer, size_t size, size_t device_size)
{
	*buffer = (struct cuda_buffer){.size = size};
	if (device_size > 0)
		CUDA_TRY(cudaMalloc((void **)&buffer->device, device_size));
	if (size == 0)
		return cudaSuccess;
	void *pages = memory_map(size);
	if (pages == NULL)
		return cudaErrorMemoryAllocation;
	cudaError_t status = cuda_buffer_pin(pages, size);
	if (status != cudaSuccess) {
		memory_unmap(pages, size);
		return status;
	}
	buffer->host = pages;
	return cudaHostGetDevicePointer((void **)&buffer->mapped, pages, 0);
}

void cuda_buffer_finish(struct cuda_buffer *buffer)
{
	if (buffer->device != NULL)
		cuda_release(cudaFree(buffer->device));
	if (buffer->host != NULL) {
		cuda_release(cudaHostUnregister(buffer->host));
		memory_unmap(buffer->host, buffer->size);
	}
}

void cuda_array_finish(struct cuda_array *array)
{
	if (array->memory != NULL)
		cuda_release(cudaFree(array->memory));
}
