/* A batch's pass through a GPU. Its calls come one after another, from whichever thread the back
 * end picks, with the batch's device current. */
#pragma once

#include "engine/cuda/cuda_batch.h"
#include "engine/cuda/cuda_kernel.h"

/* With mapped, the kernel works on pinned memory and nothing is transferred. With polled, the
 * caller may watch polled_done for the end. Both need a pass that never waits. */
void cuda_pass_begin(struct cuda_batch *self, bool mapped, bool polled);

/* Whether cuda_pass_run may wait, for a turn or for the GPU. */
bool cuda_pass_waits(const struct cuda_batch *self);

/* Queues the upload on a stream that other batches use too. Unless the pass waits, the caller
 * should keep them off it until cuda_pass_run has returned. */
cudaError_t cuda_pass_upload(struct cuda_batch *self, cudaStream_t shared);

/* Takes the records through every group, and queues the download. It fails as cuda_wait does. */
cudaError_t cuda_pass_run(struct cuda_batch *self, const struct cuda_kernel *kernel);

/* Sleeps until the end, then notes the times unless it was polled. It fails as cuda_wait does. */
cudaError_t cuda_pass_end(struct cuda_batch *self);
