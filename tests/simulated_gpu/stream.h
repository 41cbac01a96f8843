/* A stream is a thread that runs operations in order, and now and then pauses before one, so that
 * streams overtake each other. Any thread; NULL is the current device's default stream. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A place in a stream's queue. */
struct stream_position {
	cudaStream_t stream;
	uint64_t operations;
};

/* Queues run, with a copy of argument, on a stream of the current device. It may use guard_run,
 * and is skipped once a device has failed. Returns the place just after it. */
struct stream_position stream_enqueue(cudaStream_t stream, void (*run)(void *argument),
				      const void *argument, size_t size);

bool stream_has_reached(struct stream_position position);
void stream_wait(struct stream_position position);
