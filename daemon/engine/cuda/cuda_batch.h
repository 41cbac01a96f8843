/* One batch's buffers, and the steps of its trip through a GPU. The steps run one after another,
 * on whichever thread the back end picks. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>

#include "engine/backend.h"
#include "engine/cuda/cuda_buffer.h"
#include "engine/cuda/cuda_kernel.h"
#include "engine/params_slot.h"

struct cuda_batch {
	struct batch batch;
	struct cuda_buffer in, out, keep, params, run_ends;
	struct params_slot *slots; /* Over params, one for each run. */
	cudaEvent_t marks[4];      /* Around upload, kernel and download. */
	/* A thread can sleep on the first, at the price of an interrupt. */
	cudaEvent_t done, polled_done;
	bool polled, marked; /* On this trip. */
	unsigned unpolled_trips;
	double ns_per_record[3]; /* Between the marks, when they were last set. */
};

/* On the current device. Finish it on failure too. */
cudaError_t cuda_batch_init(struct cuda_batch *self, const struct backend_config *config,
			    size_t max_param_runs);
void cuda_batch_finish(struct cuda_batch *self);

/* From the jobs into pinned memory, and back. Parts may run side by side. */
void cuda_batch_copy_in(struct cuda_batch *self, size_t part, size_t parts);
void cuda_batch_copy_out(struct cuda_batch *self, size_t part, size_t parts);

/* Queues upload, kernel and download. With mapped, the kernel works on pinned memory and nothing is
 * transferred. With polled, the caller may watch polled_done for the end. */
cudaError_t cuda_batch_enqueue(struct cuda_batch *self, const struct cuda_kernel *kernel,
			       cudaStream_t stream, bool mapped, bool polled);

/* Sleeps until the end, then notes the stages' times unless it was polled. */
cudaError_t cuda_batch_wait(struct cuda_batch *self, cudaStream_t stream);
