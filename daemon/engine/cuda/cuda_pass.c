#include "engine/cuda/cuda_pass.h"

#include "base/clock.h"
#include "engine/cuda/cuda_check.h"
#include "engine/cuda/cuda_keeping.h"
#include "engine/cuda/cuda_launch.h"
#include "engine/cuda/cuda_moves.h"
#include "engine/cuda/cuda_transfer.h"
#include "engine/lookout.h"
#include "engine/verifier.h"

/* Timing events cost 3% of the link, so most trips' times are inferred from an earlier one's. */
#define TRIPS_PER_MARKING 32

static cudaError_t mark(struct cuda_batch *self, cudaEvent_t event)
{
	return self->marked ? cudaEventRecord(event, self->stream) : cudaSuccess;
}

void cuda_pass_begin(struct cuda_batch *self, bool mapped, bool polled)
{
	pass_begin(&self->pass, &self->batch, 0, 1);
	self->mapped = mapped;
	self->polled = polled;
	self->marked = !polled && self->batch.records > 0 &&
		       self->unpolled_trips++ % TRIPS_PER_MARKING == 0;
}

bool cuda_pass_waits(const struct cuda_batch *self)
{
	return !self->batch.version->transform->plan.is_simple || self->batch.sample != NULL ||
	       self->batch.is_wanted;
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
	struct stream_order *order = &pass->order->streams[stream];
	struct tail_moves moves;
	CUDA_IN_ORDER(pass_take_turn(pass, stream, &moves));
	if (moves.fetch_size + moves.store_size > 0) {
		unsigned char *tail = pass->order->mapped_tails +
				      (order->tail - (unsigned char *)pass->order->tails);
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
	if (pass->event == EVENT_SAVE) {
		if (order->tail_written != NULL)
			CUDA_TRY(cudaStreamWaitEvent(self->stream, order->tail_written, 0));
		CUDA_TRY(cuda_wait(self));
		pass_save_stream(pass, stream);
	}
	turn_give(&order->turn);
	return cudaSuccess;
}

static cudaError_t take_input(struct cuda_batch *self, const struct cuda_kernel *kernel)
{
	struct pass *pass = &self->pass;
	if (!pass->plan->streams[PLAN_INPUT].read_on_gpu) {
		note_place(self, PLAN_INPUT, false);
		CUDA_IN_ORDER(cpu_pass_take_input(pass));
		return cudaSuccess;
	}
	unsigned char *records = NULL;
	pass->scattered = false;
	CUDA_TRY(cuda_locate(self, PLAN_INPUT, &records));
	CUDA_TRY(cuda_kernel_mend(kernel, records, self->batch.records, self->stream));
	return arrive(self, PLAN_INPUT);
}

static void note_results_on_host(struct cuda_batch *self, const struct group *group)
{
	note_place(self, group->out, false);
	if (group->turned_down != PLAN_NONE)
		note_place(self, group->turned_down, false);
}

static cudaError_t launch_group(struct cuda_batch *self, const struct cuda_kernel *kernel,
				size_t index, struct kernel_launch *launch)
{
	CUDA_TRY(cuda_launch_plan(self, index, launch));
	if (self->ffts[index] != NULL)
		return cuda_fft_run(self->ffts[index], launch->in, launch->out, launch->count,
				    self->stream);
	CUDA_TRY(cuda_kernel_launch(kernel, index, *launch, self->mapped, self->stream));
	bool is_sampled = self->batch.sample != NULL && self->batch.sample->group == index;
	return is_sampled ? cuda_launch_sample(self, index, launch) : cudaSuccess;
}

static void *copy_from_device(void *to, const void *from, size_t size)
{
	return cudaMemcpy(to, from, size, cudaMemcpyDefault) == cudaSuccess ? to : NULL;
}

static cudaError_t show_source(struct cuda_batch *self, size_t index)
{
	size_t stream = self->pass.plan->groups[index].source;
	struct lookout_source source = {.copy = self->batch.is_wanted ? memcpy : NULL};
	if (self->batch.is_wanted && !self->records[stream].on_host) {
		CUDA_TRY(cuda_locate(self, stream, (unsigned char **)&source.records));
		CUDA_TRY(cuda_wait(self));
		source.copy = copy_from_device;
	}
	lookout_see_group(&self->pass, &self->cpu, index, source);
	return cudaSuccess;
}

static cudaError_t run_on_gpu(struct cuda_batch *self, const struct cuda_kernel *kernel,
			      size_t index)
{
	struct pass *pass = &self->pass;
	const struct group *group = &pass->plan->groups[index];
	bool any = pass_count(pass, pass_plan_calls(pass, index)->starts) > 0;
	bool on_gpu = true;
	struct kernel_launch launch = {0};
	if (lookout_watches(pass, index))
		CUDA_TRY(show_source(self, index));
	CUDA_TRY(mark(self, self->groups[index].start));
	if (pass->order->stores[index] != NULL)
		CUDA_TRY(cuda_keeping_run(self, kernel, index, &launch, &on_gpu));
	else if (any)
		CUDA_TRY(launch_group(self, kernel, index, &launch));
	bool compacts = any && on_gpu && cuda_launch_compacts(group);
	if (compacts)
		CUDA_TRY(cuda_launch_compact(self, group, &launch));
	CUDA_TRY(mark(self, self->groups[index].end));
	if (!on_gpu) {
		note_results_on_host(self, group);
		return cudaSuccess;
	}
	/* What follows a filter is sized by its counts. Other batches keep the link busy meanwhile.
	 */
	if (compacts)
		CUDA_TRY(cuda_wait(self));
	const uint32_t *starts = pass->streams[group->out].starts;
	const uint32_t *ends = compacts ? (const uint32_t *)self->cuts.host : starts + 1;
	for (size_t i = 0; group->filters && i < pass->slice_count; i++)
		pass_note_results(pass, index, i, ends[i] - starts[i]);
	pass_count_results(pass, index);
	CUDA_TRY(arrive(self, group->out));
	return group->turned_down != PLAN_NONE ? arrive(self, group->turned_down) : cudaSuccess;
}

static cudaError_t run_on_cpu(struct cuda_batch *self, size_t index)
{
	const struct group *group = &self->pass.plan->groups[index];
	CUDA_TRY(cuda_bring_to_host(self, group->source));
	CUDA_IN_ORDER(cpu_pass_run(&self->cpu, &self->pass, index));
	self->batch.stage_ns[STAGE_COMPUTE] += self->batch.groups[index].ns;
	note_results_on_host(self, group);
	return cudaSuccess;
}

cudaError_t cuda_pass_run(struct cuda_batch *self, const struct cuda_kernel *kernel)
{
	const struct plan *plan = self->pass.plan;
	CUDA_TRY(take_input(self, kernel));
	for (size_t i = 0; i < plan->group_count; i++) {
		if (plan_root_of(plan, i) == PLAN_INPUT)
			CUDA_TRY(plan->groups[i].steps[0]->on_cpu ? run_on_cpu(self, i)
								  : run_on_gpu(self, kernel, i));
	}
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
