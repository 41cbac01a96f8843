/* Pinned host memory, with a twin on the current GPU. */
#pragma once

#include <cuda_runtime_api.h>
#include <stddef.h>

struct cuda_buffer {
	unsigned char *host;
	unsigned char *mapped; /* The same memory, as a kernel addresses it. */
	unsigned char *device;
	size_t size; /* On the host. */
};

/* Either size may be 0, for no memory on that side. Finish it on failure too. */
cudaError_t cuda_buffer_init(struct cuda_buffer *buffer, size_t size, size_t device_size);
void cuda_buffer_finish(struct cuda_buffer *buffer);

/* Pins memory of the caller's for every GPU. Not every GPU sees it at the host's address, so a
 * kernel needs cudaHostGetDevicePointer. */
cudaError_t cuda_buffer_pin(void *memory, size_t size);

/* Memory on the GPU that grows as it is needed; cuda_reserve does that. Starts zeroed. */
struct cuda_array {
	void *memory;
	size_t size;
};

void cuda_array_finish(struct cuda_array *array);
