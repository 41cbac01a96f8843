/* Takes the place of cuda_moves.cu and cuda_fft.c. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "engine/cpu/fft.h"
#include "engine/cuda/cuda_fft.h"
#include "engine/cuda/cuda_moves.h"
#include "tests/simulated_gpu/address_space.h"
#include "tests/simulated_gpu/device.h"
#include "tests/simulated_gpu/stream.h"

struct cuda_fft {
	struct fft *fft;
	size_t most_bytes;
};

struct fft_call {
	const struct cuda_fft *fft;
	const void *in;
	void *out;
	size_t count;
};

cudaError_t cuda_moves_load(void)
{
	return cudaSuccess;
}

cudaError_t cuda_move(void *to, const void *from, size_t size, cudaStream_t stream)
{
	return size > 0 ? cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream)
			: cudaSuccess;
}

static void run_compaction(void *argument)
{
	const struct compaction *job = argument;
	const uint8_t *keep = address_space_resolve(job->keep, job->count);
	const char *from =
		address_space_resolve(job->from, (job->count - 1) * job->pitch + job->size);
	char *to = address_space_resolve(job->to, job->count * job->size);
	uint32_t *cuts = address_space_resolve(job->cuts, job->cut_count * sizeof(*cuts));
	const uint32_t *end = cuts + job->cut_count;
	address_space_resolve(job->scratch, cuda_compaction_scratch(job->count, job->size));
	for (uint32_t i = 0, copied = 0; i <= job->count; i++) {
		while (cuts < end && *cuts == i)
			*cuts++ = copied;
		if (i < job->count && keep[i] == job->wanted)
			memcpy(to + copied++ * job->size, from + i * job->pitch, job->size);
	}
	REQUIRE(cuts == end);
}

cudaError_t cuda_compact(const struct compaction *compaction, cudaStream_t stream)
{
	stream_enqueue(stream, run_compaction, compaction, sizeof(*compaction));
	return device_status();
}

int cuda_fft_create(const struct fft_shape *shape, size_t most, struct cuda_fft **created,
		    struct error *error UNUSED)
{
	*created = memory_alloc(1, sizeof(**created));
	**created = (struct cuda_fft){
		fft_create(shape->rows, shape->columns, shape->is_double, shape->inverse),
		most * shape->rows * shape->columns * (shape->is_double ? 16 : 8)};
	return 0;
}

void cuda_fft_destroy(struct cuda_fft *fft)
{
	if (fft != NULL)
		fft_destroy(fft->fft);
	free(fft);
}

static void run_fft(void *argument)
{
	const struct fft_call *call = argument;
	REQUIRE(fft_run(call->fft->fft, address_space_resolve(call->in, call->fft->most_bytes),
			address_space_resolve(call->out, call->fft->most_bytes), call->count));
}

cudaError_t cuda_fft_run(struct cuda_fft *fft, const void *in, void *out, size_t count,
			 cudaStream_t stream)
{
	struct fft_call call = {fft, in, out, count};
	stream_enqueue(stream, run_fft, &call, sizeof(call));
	return device_status();
}
