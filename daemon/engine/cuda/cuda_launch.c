#include "engine/cuda/cuda_launch.h"

#include <string.h>

#include "base/memory.h"
#include "engine/cuda/cuda_check.h"
#include "engine/cuda/cuda_moves.h"
#include "engine/cuda/cuda_transfer.h"
#include "engine/verifier.h"

#define MOST_SAMPLED_PARAMS (64 * MIB)

static cudaError_t upload_run_ends(struct cuda_batch *self, size_t group,
				   struct kernel_launch *launch)
{
	const struct pass *pass = &self->pass;
	size_t row = group * self->batch.backend->max_param_runs;
	unsigned *ends = (unsigned *)self->run_ends.host + row;
	size_t runs = 0;
	for (size_t i = 0; i < pass->slice_count; i++) {
		runs += batch_starts_run(i > 0 ? pass->slices[i - 1].job : NULL,
					 pass->slices[i].job);
		ends[runs - 1] = pass->calls[group].starts[i + 1];
	}
	launch->run_ends = (const unsigned *)self->run_ends.device + row;
	return cudaMemcpyAsync((void *)launch->run_ends, ends, runs * sizeof(*ends),
			       cudaMemcpyHostToDevice, self->stream);
}

/* A kernel takes a record's alignment, up to 16 bytes, for granted, and a regrouped one starts
 * wherever its first part does. */
static cudaError_t align_records(struct cuda_batch *self, const struct step *step,
				 struct kernel_launch *launch)
{
	size_t size = step->in->size;
	if ((uintptr_t)launch->in % MIN(size & -size, 16) == 0)
		return cudaSuccess;
	const char *start = (const char *)launch->in - step->history * size;
	launch->in = self->realigned.device + step->history * size;
	return cuda_move(self->realigned.device, start,
			 ((launch->count - 1) * step->stride + step->history + 1) * size,
			 self->stream);
}

cudaError_t cuda_launch_plan(struct cuda_batch *self, size_t index, struct kernel_launch *launch)
{
	const struct group *group = &self->pass.plan->groups[index];
	const struct pass_calls *calls = &self->pass.calls[index];
	unsigned char *in = NULL, *out = self->uncompacted.device;
	CUDA_TRY(cuda_bring_to_device(self, group->source));
	CUDA_TRY(cuda_locate(self, group->source, &in));
	if (!cuda_launch_compacts(group) && !keeping_has_windows(&group->steps[0]->keeping))
		CUDA_TRY(cuda_locate(self, group->out, &out));
	*launch = (struct kernel_launch){
		.in = in + calls->offset,
		.out = out,
		.keep = self->keep.device,
		.params = self->batch.param_runs > 0 ? self->params.device : NULL,
		.run_count = (unsigned)self->batch.param_runs,
		.count = (unsigned)pass_count(&self->pass, calls->starts),
		.position_low = (unsigned)calls->position,
		.position_high = (unsigned)(calls->position >> 32),
	};
	if (launch->run_count > 1)
		CUDA_TRY(upload_run_ends(self, index, launch));
	return align_records(self, group->steps[0], launch);
}

cudaError_t cuda_launch_sample(struct cuda_batch *self, size_t index,
			       const struct kernel_launch *launch)
{
	const struct pass *pass = &self->pass;
	const struct group *group = &pass->plan->groups[index];
	const struct step *step = group->steps[0];
	const uint32_t *starts = pass->calls[index].starts;
	struct gpu_sample *sample = self->batch.sample;
	size_t slice = pass_find_slice(pass, starts, sample->random % launch->count);
	size_t count = MIN(sample->most, starts[slice + 1] - starts[slice]);
	size_t first = MIN(sample->random % launch->count, starts[slice + 1] - count);
	const struct job *job = pass->slices[slice].job;
	size_t params_size = job_has_params(job) ? job->version->transform->params_size : 0;
	if (params_size > MOST_SAMPLED_PARAMS)
		return cudaSuccess;
	if (params_size > 0) {
		sample->params = memory_aligned(TRANSFORM_MAX_ALIGN, params_size);
		params_slot_load(&(struct params_slot){.bytes = sample->params}, job);
	}

	CUDA_TRY(cuda_wait(self));
	size_t read = step->stride * step->in->size;
	size_t past = step->history * step->in->size;
	size_t written = step->each * pass->plan->streams[group->out].size;
	CUDA_TRY(cudaMemcpy(sample->in, (const char *)launch->in + first * read - past,
			    past + (count - 1) * read + step->in->size, cudaMemcpyDefault));
	CUDA_TRY(cudaMemcpy(sample->out, (const char *)launch->out + first * written,
			    count * written, cudaMemcpyDefault));
	if (group->filters)
		CUDA_TRY(cudaMemcpy(sample->keep, launch->keep + first * step->each,
				    count * step->each, cudaMemcpyDefault));
	sample->position = pass->calls[index].position + first * step->stride;
	sample->count = count;
	return cudaSuccess;
}

cudaError_t cuda_launch_compact(struct cuda_batch *self, const struct group *group,
				const struct kernel_launch *launch)
{
	const struct pass *pass = &self->pass;
	const struct step *step = group->steps[0];
	size_t size = pass->plan->streams[group->out].size;
	struct compaction job = {
		.from = launch->out,
		.size = size,
		.pitch = size,
		.count = (uint32_t)(launch->count * step->each),
		.keep = launch->keep,
		.wanted = 1,
		.scratch = (uint32_t *)self->scratch.device,
		.cuts = (uint32_t *)self->cuts.mapped,
		.cut_count = (uint32_t)pass->slice_count,
	};
	memcpy(self->cuts.host, pass->streams[group->out].starts + 1,
	       pass->slice_count * sizeof(uint32_t));
	CUDA_TRY(cuda_locate(self, group->out, (unsigned char **)&job.to));
	CUDA_TRY(cuda_compact(&job, self->stream));
	if (group->turned_down == PLAN_NONE)
		return cudaSuccess;
	job.from = launch->in;
	job.size = step->in->size;
	job.pitch = step->stride * job.size;
	job.wanted = job.cut_count = 0;
	CUDA_TRY(cuda_locate(self, group->turned_down, (unsigned char **)&job.to));
	return cuda_compact(&job, self->stream);
}
