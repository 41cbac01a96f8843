#include <cuda_runtime_api.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "tests/simulated_gpu/device.h"
#include "tests/simulated_gpu/stream.h"

struct simulated_event {
	int device;
	unsigned flags;
	struct stream_position position;
	uint64_t reached_at; /* Written by the stream's thread. */
};

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *created, unsigned flags)
{
	*created = memory_alloc(1, sizeof(**created));
	**created = (struct simulated_event){.device = device_current(), .flags = flags};
	return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *created)
{
	return cudaEventCreateWithFlags(created, 0);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
	free(event);
	return device_status();
}

static void note_time(void *argument)
{
	(*(cudaEvent_t *)argument)->reached_at = clock_now();
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
	REQUIRE(event->device == device_current());
	event->position = stream_enqueue(stream, note_time, &event, sizeof(cudaEvent_t));
	return device_status();
}

static void wait_for_position(void *argument)
{
	stream_wait(*(struct stream_position *)argument);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags UNUSED)
{
	stream_enqueue(stream, wait_for_position, &event->position, sizeof(event->position));
	return device_status();
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
	return stream_has_reached(event->position) ? device_status() : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
	REQUIRE(event->flags & cudaEventBlockingSync); /* Or CUDA would spin. */
	stream_wait(event->position);
	return device_status();
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
	REQUIRE(!((start->flags | end->flags) & cudaEventDisableTiming));
	REQUIRE(stream_has_reached(start->position) && stream_has_reached(end->position));
	*ms = (float)(end->reached_at - start->reached_at) / (float)NS_PER_MS;
	return device_status();
}
