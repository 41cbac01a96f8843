/* A pass's work for a step that keeps something, on a back end with a GPU.
 *
 * The entries stay on the GPU while it does the work well and surely. The step moves to the CPU if
 * one key's calls, which are serial, keep taking most of the time, or if max_keys may have been
 * passed, since only a walk in order tells which keys are too many. It comes back later, to try
 * again. */
#pragma once

#include "engine/cuda/cuda_batch.h"
#include "engine/cuda/cuda_kernel.h"

/* The group's calls have been planned. Sets *on_gpu if a state's results are then where launch put
 * them, with their calls yet to be ended; otherwise the group is done. It fails as cuda_wait does.
 */
cudaError_t cuda_keeping_run(struct cuda_batch *batch, const struct cuda_kernel *kernel,
			     size_t group, struct kernel_launch *launch, bool *on_gpu);
