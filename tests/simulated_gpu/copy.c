/* A copy looks its memory up only when its turn comes, so that memory must last until then. */
#include <cuda_runtime_api.h>
#include <string.h>

#include "base/util.h"
#include "tests/simulated_gpu/address_space.h"
#include "tests/simulated_gpu/device.h"
#include "tests/simulated_gpu/stream.h"

struct copy {
	void *to;
	const void *from;
	size_t to_pitch, from_pitch, width, height;
	enum cudaMemcpyKind kind;
};

static char *find_rows(const struct copy *copy, const void *start, size_t pitch, bool on_host)
{
	size_t size = (copy->height - 1) * pitch + copy->width;
	return on_host ? address_space_pinned(start, size) : address_space_resolve(start, size);
}

static void run_copy(void *argument)
{
	const struct copy *copy = argument;
	char *to = find_rows(copy, copy->to, copy->to_pitch, copy->kind == cudaMemcpyDeviceToHost);
	const char *from =
		find_rows(copy, copy->from, copy->from_pitch, copy->kind == cudaMemcpyHostToDevice);
	for (size_t row = 0; row < copy->height; row++)
		memcpy(to + row * copy->to_pitch, from + row * copy->from_pitch, copy->width);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
			      size_t width, size_t height, enum cudaMemcpyKind kind,
			      cudaStream_t stream)
{
	REQUIRE(height > 0 && width <= MIN(to_pitch, from_pitch));
	struct copy copy = {to, from, to_pitch, from_pitch, width, height, kind};
	stream_enqueue(stream, run_copy, &copy, sizeof(copy));
	return device_status();
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
			    cudaStream_t stream)
{
	return cudaMemcpy2DAsync(to, size, from, size, size, 1, kind, stream);
}

/* Between the device and ordinary host memory. It waits for no stream. */
cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
	if (kind == cudaMemcpyHostToDevice)
		memcpy(address_space_resolve(to, size), from, size);
	else
		memcpy(to, address_space_resolve(from, size), size);
	return device_status();
}

struct filling {
	void *to;
	int byte;
	size_t size;
};

static void run_filling(void *argument)
{
	const struct filling *filling = argument;
	memset(address_space_resolve(filling->to, filling->size), filling->byte, filling->size);
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t size, cudaStream_t stream)
{
	stream_enqueue(stream, run_filling, &(struct filling){to, byte, size},
		       sizeof(struct filling));
	return device_status();
}
