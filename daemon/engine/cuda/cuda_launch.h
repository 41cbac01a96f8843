/* What comes before and after the launch of a group whose calls have been planned. */
#pragma once

#include "engine/cuda/cuda_batch.h"
#include "kernels/device/launch.h"

/* On the GPU a step with a key never lacks room for one. */
static inline bool cuda_launch_compacts(const struct group *group)
{
	const struct step *step = group->steps[0];
	return step->keeping.kind != KEEPS_NOTHING ? step->form == STEP_FILTER : group->filters;
}

/* Brings the records, aligned, and their parameters' runs to the device. */
cudaError_t cuda_launch_plan(struct cuda_batch *self, size_t index, struct kernel_launch *launch);

/* Fills in the batch's sample. It fails as cuda_wait does. */
cudaError_t cuda_launch_sample(struct cuda_batch *self, size_t index,
			       const struct kernel_launch *launch);

/* Queues the compaction of a filter's results, after which cuts has where each slice's end. */
cudaError_t cuda_launch_compact(struct cuda_batch *self, const struct group *group,
				const struct kernel_launch *launch);
