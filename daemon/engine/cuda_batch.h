/* One batch's buffers, and the steps of its trip through a GPU. The steps run one after another,
 * on whichever thread the back end picks. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>

#include "engine/backend.h"
#include "engine/cuda_buffer.h"
#include "engine/cuda_kernel.h"
#include "engine/params_slot.h"

struct cuda_batch {
	struct batch batch;
	struct cuda_buffer in, out, keep, params, run_ends;
	struct params_slot *slots; /* Over params, one for each run. */
	cudaEvent_t marks[4];      /* Around upload, kernel and download. */
	cudaEvent_t done;
	bool timed, marked; /* On this trip. */
	unsigned timed_trips;
	double ns_per_record[3]; /* Between the marks, when they were last set. */
};

/* On the current device. Finish it on failure too. */
cudaError_t cuda_batch_init(struct cuda_batch *self, const struct backend_config *config,
			    size_t max_param_runs);
void cuda_batch_finish(struct cuda_batch *self);

/* From the jobs into pinned memory, and back. Parts may run side by side. */
void cuda_batch_copy_in(struct cuda_batch *self, size_t part, size_t parts);
void cuda_batch_copy_out(struct cuda_batch *self, size_t part, size_t parts);

/* Queues upload, kernel and download, and then the event done. With mapped, the kernel works on
 * pinned memory and nothing is transferred. With timed, the stages' times are noted. */
cudaError_t cuda_batch_enqueue(struct cuda_batch *self, const struct cuda_kernel *kernel,
			       cudaStream_t stream, bool mapped, bool timed);

/* Sleeps until done, then notes the stage times. */
cudaError_t cuda_batch_wait(struct cuda_batch *self);
