#include "rig.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "check.h"
#include "data.h"

/* The host checks this many windows of the reference, spread from its first record to its last. */
#define WINDOWS 16
#define WINDOW_BYTES (256 * KIB)

static cudaError_t allocate(char **buffer, size_t size, enum memory_kind memory)
{
	void *data = NULL;
	/* With unified addressing, the GPU uses a mapped buffer at its host address. */
	cudaError_t status = memory == MEMORY_PINNED
				     ? cudaHostAlloc(&data, size, cudaHostAllocMapped)
				     : cudaMalloc(&data, size);
	*buffer = data;
	return status;
}

static int buffers_init(struct buffers *buffers, size_t size, enum memory_kind memory,
			struct error *error)
{
	CHECK_CUDA(allocate(&buffers->in, size, memory));
	CHECK_CUDA(allocate(&buffers->out, size, memory));
	CHECK_CUDA(allocate(&buffers->planes_in, size, memory));
	CHECK_CUDA(allocate(&buffers->planes_out, size, memory));
	return 0;
}

static enum memory_kind larger_memory(const struct bench_plan *plan)
{
	return plan->bytes[MEMORY_PINNED] > plan->bytes[MEMORY_RESIDENT] ? MEMORY_PINNED
									 : MEMORY_RESIDENT;
}

int rig_init(struct rig *rig, const struct bench_plan *plan, struct error *error)
{
	*rig = (struct rig){0};
	CHECK_CUDA(cudaStreamCreateWithFlags(&rig->stream, cudaStreamNonBlocking));
	CHECK_CUDA(cudaStreamCreateWithFlags(&rig->side_stream, cudaStreamNonBlocking));
	CHECK_CUDA(cudaEventCreateWithFlags(&rig->fork, cudaEventDisableTiming));
	CHECK_CUDA(cudaEventCreateWithFlags(&rig->join, cudaEventDisableTiming));
	for (size_t i = 0; i < ARRAY_LENGTH(rig->marks); i++)
		CHECK_CUDA(cudaEventCreate(&rig->marks[i]));

	size_t size = plan->bytes[larger_memory(plan)];
	CHECK_CUDA(allocate(&rig->reference, size, MEMORY_RESIDENT));
	int status = buffers_init(&rig->buffers[MEMORY_RESIDENT], size, MEMORY_RESIDENT, error);
	if (status < 0 || !plan_memory_pending(plan, MEMORY_PINNED))
		return status;
	return buffers_init(&rig->buffers[MEMORY_PINNED], plan->bytes[MEMORY_PINNED], MEMORY_PINNED,
			    error);
}

struct window {
	size_t first, records;
	void *in, *expected, *found;
};

static int check_window(const struct rig *rig, const struct workload *workload,
			const struct window *window, struct error *error)
{
	const char *in = rig->buffers[MEMORY_RESIDENT].in + window->first * workload->in_size;
	const char *out = rig->reference + window->first * workload->out_size;
	size_t in_size = window->records * workload->in_size;
	size_t out_size = window->records * workload->out_size;
	CHECK_CUDA(cudaMemcpy(window->in, in, in_size, cudaMemcpyDeviceToHost));
	CHECK_CUDA(cudaMemcpy(window->found, out, out_size, cudaMemcpyDeviceToHost));
	workload->host_loop(window->in, window->expected, window->records);
	if (memcmp(window->expected, window->found, out_size) != 0)
		return error_set(error, EIO,
				 "the reference differs from the host's loop after record %zu",
				 window->first);
	return 0;
}

static int check_reference(const struct rig *rig, const struct workload *workload, size_t count,
			   struct error *error)
{
	size_t records = howmany(WINDOW_BYTES, MAX(workload->in_size, workload->out_size));
	struct window window = {
		.records = records,
		.in = memory_alloc(records, workload->in_size),
		.expected = memory_alloc(records, workload->out_size),
		.found = memory_alloc(records, workload->out_size),
	};
	int status = 0;
	for (size_t i = 0; i < WINDOWS && status == 0; i++) {
		window.first = (count - records) * i / (WINDOWS - 1);
		status = check_window(rig, workload, &window, error);
	}
	free(window.in);
	free(window.expected);
	free(window.found);
	return status;
}

int rig_prepare(const struct rig *rig, const struct bench_plan *plan,
		const struct workload *workload, struct error *error)
{
	const struct buffers *resident = &rig->buffers[MEMORY_RESIDENT];
	const struct buffers *pinned = &rig->buffers[MEMORY_PINNED];
	size_t count = plan_records(plan, workload, larger_memory(plan));
	enum data_pattern pattern = workload->floating ? DATA_RANDOM_FINITE : DATA_RANDOM;

	CHECK_CUDA(data_fill(resident->in, plan->bytes[larger_memory(plan)], pattern, rig->stream));
	if (pinned->in != NULL)
		CHECK_CUDA(data_fill(pinned->in, plan->bytes[MEMORY_PINNED], pattern, rig->stream));
	CHECK_CUDA(data_fill(rig->reference, count * workload->out_size, DATA_POISON, rig->stream));
	CHECK_CUDA(workload->naive(resident->in, rig->reference, count, rig->stream));
	CHECK_CUDA(cudaStreamSynchronize(rig->stream));
	return check_reference(rig, workload, count, error);
}
