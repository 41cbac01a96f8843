/* How a batch's records and parameters get to the GPU and back, and how its thread waits for that.
 * Work is queued on the batch's current stream. */
#pragma once

#include "engine/cuda/cuda_batch.h"

/* From the jobs into pinned memory, and back. Parts may run side by side. */
void cuda_copy_in(struct cuda_batch *self, size_t part, size_t parts);
void cuda_copy_out(struct cuda_batch *self, size_t part, size_t parts);

/* The bytes that each of those copies. */
size_t cuda_staged_in(const struct cuda_batch *self);
size_t cuda_staged_out(const struct cuda_batch *self);

cudaError_t cuda_upload_input(struct cuda_batch *self);
cudaError_t cuda_upload_params(struct cuda_batch *self);
cudaError_t cuda_download_taps(struct cuda_batch *self);

/* Bring a stream that has arrived, with its tail, to where it is not yet. */
cudaError_t cuda_bring_to_device(struct cuda_batch *self, size_t stream);
cudaError_t cuda_bring_to_host(struct cuda_batch *self, size_t stream);

/* Where a kernel finds a stream's records. */
cudaError_t cuda_locate(const struct cuda_batch *self, size_t stream, unsigned char **records);

/* Sleeps until all that is queued is done. After a failure the batch may have been abandoned, and
 * then neither it nor its jobs may be touched. */
cudaError_t cuda_wait(struct cuda_batch *self);

/* The same for a wait that holds others up: it polls for a while, since waking is slow. */
cudaError_t cuda_wait_awake(struct cuda_batch *self);

/* The same for the event done, as it was last recorded. */
cudaError_t cuda_wait_for_done(struct cuda_batch *self);

/* Makes an array hold size bytes, and keeps so many of those that it has. Whatever still uses the
 * array is before this on the batch's stream. It may wait. */
cudaError_t cuda_reserve(struct cuda_batch *self, struct cuda_array *array, size_t size,
			 size_t kept);
