#include "engine/cuda/cuda_pass.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "engine/cuda/cuda_check.h"
#include "engine/cuda/cuda_moves.h"
#include "engine/cuda/cuda_transfer.h"
#include "engine/verifier.h"

/* Timing events cost 3% of the link, so most trips' times are inferred from an earlier one's. */
#define TRIPS_PER_MARKING 32
#define MOST_SAMPLED_PARAMS (64 * MIB)

/* The order breaks only when another batch has failed. */
#define IN_ORDER(call) CUDA_TRY((call) ? cudaSuccess : cudaErrorLaunchFailure)

static cudaError_t mark(struct cuda_batch *self, cudaEvent_t event)
{
	return self->marked ? cudaEventRecord(event, self->stream) : cudaSuccess;
}

void cuda_pass_begin(struct cuda_batch *self, bool mapped, bool polled)
{
	pass_begin(&self->pass, &self->batch, 0, 1);
	self->mapped = mapped;
	self->polled = polled;
	self->marked = !polled && self->unpolled_trips++ % TRIPS_PER_MARKING == 0;
}

bool cuda_pass_waits(const struct cuda_batch *self)
{
	return !self->batch.version->transform->plan.is_simple || self->batch.sample != NULL;
}

cudaError_t cuda_pass_upload(struct cuda_batch *self, cudaStream_t shared)
{
	self->stream = shared;
	CUDA_TRY(mark(self, self->upload.start));
	if (self->batch.param_runs > 0)
		CUDA_TRY(cuda_upload_params(self));
	if (self->pass.plan->streams[PLAN_INPUT].read_on_gpu)
		CUDA_TRY(cuda_upload_input(self));
	CUDA_TRY(mark(self, self->upload.end));
	if (!cuda_pass_waits(self))
		return cudaSuccess;
	self->stream = self->own_stream;
	CUDA_TRY(cudaEventRecord(self->polled_done, shared));
	return cudaStreamWaitEvent(self->stream, self->polled_done, 0);
}

static void note_place(struct cuda_batch *self, size_t stream, bool on_device)
{
	self->records[stream].on_device = on_device;
	self->records[stream].on_host = !on_device;
}

/* The tail stays in pinned memory, where every GPU reaches it. Events order its users, so a turn
 * lasts only as long as queueing takes. */
static cudaError_t arrive(struct cuda_batch *self, size_t stream)
{
	struct pass *pass = &self->pass;
	note_place(self, stream, true);
	if (!pass->plan->streams[stream].ordered)
		return cudaSuccess;
	struct tail_moves moves;
	IN_ORDER(pass_take_turn(pass, stream, &moves));
	if (moves.fetch_size + moves.store_size > 0) {
		struct stream_order *order = &pass->order->streams[stream];
		unsigned char *tail =
			self->tails + (order->tail - (unsigned char *)pass->order->tails);
		unsigned char *records = NULL;
		CUDA_TRY(cuda_locate(self, stream, &records));
		if (order->tail_written != NULL)
			CUDA_TRY(cudaStreamWaitEvent(self->stream, order->tail_written, 0));
		CUDA_TRY(cuda_move(records - moves.fetch_size, tail + moves.fetch_from,
				   moves.fetch_size, self->stream));
		CUDA_TRY(cuda_move(tail + moves.store_to, records + moves.store_from,
				   moves.store_size, self->stream));
		order->tail_written = self->records[stream].tail_written;
		CUDA_TRY(cudaEventRecord(order->tail_written, self->stream));
	}
	order_give_turn(pass->order, stream);
	return cudaSuccess;
}

static cudaError_t take_input(struct cuda_batch *self, const struct cuda_kernel *kernel)
{
	struct pass *pass = &self->pass;
	if (!pass->plan->streams[PLAN_INPUT].read_on_gpu) {
		note_place(self, PLAN_INPUT, false);
		IN_ORDER(cpu_pass_take_input(pass));
		return cudaSuccess;
	}
	unsigned char *records = NULL;
	pass->scattered = false;
	CUDA_TRY(cuda_locate(self, PLAN_INPUT, &records));
	CUDA_TRY(cuda_kernel_mend(kernel, records, self->batch.records, self->stream));
	return arrive(self, PLAN_INPUT);
}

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

static cudaError_t plan_launch(struct cuda_batch *self, size_t index, struct kernel_launch *launch)
{
	const struct group *group = &self->pass.plan->groups[index];
	const struct pass_calls *calls = &self->pass.calls[index];
	unsigned char *in = NULL, *out = self->uncompacted.device;
	CUDA_TRY(cuda_bring_to_device(self, group->source));
	CUDA_TRY(cuda_locate(self, group->source, &in));
	if (!group->filters)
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

static cudaError_t take_sample(struct cuda_batch *self, size_t index,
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

static cudaError_t compact(struct cuda_batch *self, const struct group *group,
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

static cudaError_t launch_group(struct cuda_batch *self, const struct cuda_kernel *kernel,
				size_t index)
{
	const struct group *group = &self->pass.plan->groups[index];
	struct kernel_launch launch;
	CUDA_TRY(plan_launch(self, index, &launch));
	if (group->steps[0]->form == STEP_FFT)
		return cuda_fft_run(self->ffts[index], launch.in, launch.out, launch.count,
				    self->stream);
	CUDA_TRY(cuda_kernel_launch(kernel, index, launch, self->mapped, self->stream));
	if (self->batch.sample != NULL && self->batch.sample->group == index)
		CUDA_TRY(take_sample(self, index, &launch));
	return group->filters ? compact(self, group, &launch) : cudaSuccess;
}

static cudaError_t run_on_gpu(struct cuda_batch *self, const struct cuda_kernel *kernel,
			      size_t index)
{
	struct pass *pass = &self->pass;
	const struct group *group = &pass->plan->groups[index];
	bool any = pass_count(pass, pass_plan_calls(pass, index)->starts) > 0;
	CUDA_TRY(mark(self, self->groups[index].start));
	if (any)
		CUDA_TRY(launch_group(self, kernel, index));
	CUDA_TRY(mark(self, self->groups[index].end));
	/* What follows a filter is sized by its counts. Other batches keep the link busy meanwhile.
	 */
	if (any && group->filters) {
		CUDA_TRY(cuda_wait(self));
		memcpy(pass->streams[group->out].starts + 1, self->cuts.host,
		       pass->slice_count * sizeof(uint32_t));
	}
	pass_end_calls(pass, index);
	CUDA_TRY(arrive(self, group->out));
	return group->turned_down != PLAN_NONE ? arrive(self, group->turned_down) : cudaSuccess;
}

static cudaError_t run_on_cpu(struct cuda_batch *self, size_t index)
{
	const struct group *group = &self->pass.plan->groups[index];
	CUDA_TRY(cuda_bring_to_host(self, group->source));
	IN_ORDER(cpu_pass_run(&self->cpu, &self->pass, index));
	self->batch.stage_ns[STAGE_COMPUTE] += self->batch.groups[index].ns;
	note_place(self, group->out, false);
	if (group->turned_down != PLAN_NONE)
		note_place(self, group->turned_down, false);
	return cudaSuccess;
}

cudaError_t cuda_pass_run(struct cuda_batch *self, const struct cuda_kernel *kernel)
{
	const struct plan *plan = self->pass.plan;
	CUDA_TRY(take_input(self, kernel));
	for (size_t i = 0; i < plan->group_count; i++)
		CUDA_TRY(plan->groups[i].steps[0]->on_cpu ? run_on_cpu(self, i)
							  : run_on_gpu(self, kernel, i));
	CUDA_TRY(mark(self, self->download.start));
	CUDA_TRY(cuda_download_taps(self));
	CUDA_TRY(mark(self, self->download.end));
	if (cuda_pass_waits(self))
		return cudaSuccess;
	/* The shared stream will soon have other batches' work behind ours. */
	return cudaEventRecord(self->polled ? self->polled_done : self->done, self->stream);
}

static cudaError_t read_timer(struct cuda_batch *self, struct cuda_timer *timer, enum stage stage,
			      _Atomic uint64_t *total)
{
	double records = (double)self->batch.records;
	float ms = 0;
	if (self->marked) {
		CUDA_TRY(cudaEventElapsedTime(&ms, timer->start, timer->end));
		timer->ns_per_record = MAX(ms, 0) * (double)NS_PER_MS / records;
	}
	uint64_t ns = (uint64_t)(timer->ns_per_record * records);
	self->batch.stage_ns[stage] += ns;
	if (total != NULL)
		*total += ns;
	return cudaSuccess;
}

cudaError_t cuda_pass_end(struct cuda_batch *self)
{
	const struct plan *plan = self->pass.plan;
	CUDA_TRY(self->polled || cuda_pass_waits(self) ? cuda_wait(self)
						       : cuda_wait_for_done(self));
	if (self->polled)
		return cudaSuccess;
	for (size_t i = 0; i < plan->group_count; i++) {
		if (!plan->groups[i].steps[0]->on_cpu)
			CUDA_TRY(read_timer(self, &self->groups[i], STAGE_COMPUTE,
					    &self->batch.groups[i].ns));
	}
	CUDA_TRY(read_timer(self, &self->upload, STAGE_UPLOAD, NULL));
	return read_timer(self, &self->download, STAGE_DOWNLOAD, NULL);
}
