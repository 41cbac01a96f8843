#include "engine/cuda/cuda_batch.h"

#include <stdlib.h>

#include "base/memory.h"
#include "engine/cuda/cuda_check.h"
#include "engine/cuda/cuda_moves.h"

static bool may_run_on_cpu(const struct group *group)
{
	return group->steps[0]->on_cpu || group->steps[0]->keeping.kind != KEEPS_NOTHING;
}

bool cuda_batch_uses_cpu(const struct plan *plan)
{
	bool has_fused = false; /* Steps, which the lookout calls again. */
	for (size_t i = 0; i < plan->group_count; i++)
		has_fused |= plan->groups[i].step_count > 1;
	return has_fused || plan->keeps || plan->gpu_groups < plan->group_count;
}

static bool is_used_on_cpu(const struct plan *plan, size_t stream)
{
	bool used = stream != PLAN_INPUT &&
		    may_run_on_cpu(&plan->groups[plan->streams[stream].producer]);
	for (size_t i = 0; i < plan->group_count; i++)
		used |= plan->groups[i].source == stream && may_run_on_cpu(&plan->groups[i]);
	return used;
}

static cudaError_t init_records(struct cuda_batch *self, const struct backend_config *config,
				const struct backend *backend, size_t index)
{
	const struct plan *plan = &config->transform->plan;
	const struct stream *stream = &plan->streams[index];
	bool made_on_gpu = index != PLAN_INPUT && !plan->groups[stream->producer].steps[0]->on_cpu;
	bool on_host =
		index == PLAN_INPUT || is_used_on_cpu(plan, index) || stream->tap != PLAN_NONE;
	/* The larger batches of ROUTE_DIRECT stage neither the input nor the first tap. */
	bool always_on_host =
		is_used_on_cpu(plan, index) || (stream->tap != PLAN_NONE && stream->tap > 0);
	bool on_device = (made_on_gpu || stream->read_on_gpu) && !backend->in_place;
	size_t host = plan_most(plan, index,
				always_on_host ? config->direct_records : config->batch_records) *
		      stream->size;
	size_t device = plan_most(plan, index, config->direct_records) * stream->size;
	/* An fft always reads its most, which may end beyond the records. */
	size_t room = stream->tail_room;
	struct cuda_records *records = &self->records[index];
	CUDA_TRY(cuda_buffer_init(&records->buffer, on_host ? room + host : 0,
				  on_device ? room + device + room : 0));
	self->pass.streams[index].records = on_host ? records->buffer.host + room : NULL;
	return room > 0 ? cudaEventCreateWithFlags(&records->tail_written, cudaEventDisableTiming)
			: cudaSuccess;
}

static cudaError_t init_work_space(struct cuda_batch *self, const struct backend_config *config)
{
	const struct plan *plan = &config->transform->plan;
	size_t uncompacted = 0, keep = 0, scratch = 0, realigned = 0;
	for (const struct group *group = plan->groups; group < plan->groups + plan->group_count;
	     group++) {
		const struct step *step = group->steps[0];
		size_t called = plan_most_called(plan, group, config->direct_records);
		size_t calls = called * step->each;
		size_t size = plan->streams[group->out].size;
		if (!step->on_cpu && plan_regroups(plan, group))
			realigned = MAX(realigned, ((called - 1) * step->stride + step->history +
						    1) * step->in->size);
		if (!step->on_cpu)
			uncompacted = MAX(uncompacted, calls * step->keeping.mark_size);
		if (step->on_cpu || !group->filters)
			continue;
		uncompacted = MAX(uncompacted, calls * size);
		keep = MAX(keep, calls);
		scratch = MAX(scratch, cuda_compaction_scratch(calls, MAX(size, step->in->size)));
	}
	CUDA_TRY(cuda_buffer_init(&self->uncompacted, 0, uncompacted));
	CUDA_TRY(cuda_buffer_init(&self->keep, 0, keep));
	CUDA_TRY(cuda_buffer_init(&self->scratch, 0, scratch));
	CUDA_TRY(cuda_buffer_init(&self->realigned, 0, realigned));
	return cuda_buffer_init(&self->cuts, keep > 0 ? BATCH_MAX_SLICES * sizeof(uint32_t) : 0, 0);
}

static cudaError_t init_params(struct cuda_batch *self, const struct backend_config *config,
			       size_t max_runs)
{
	const struct transform *transform = config->transform;
	size_t runs = config->job_params && transform->params_size > 0 ? max_runs : 0;
	size_t params = runs * transform->params_size;
	size_t ends = transform->plan.group_count * runs * sizeof(unsigned);
	CUDA_TRY(cuda_buffer_init(&self->params, params, params));
	CUDA_TRY(cuda_buffer_init(&self->run_ends, ends, ends));
	self->slots = memory_alloc(runs, sizeof(*self->slots));
	for (size_t i = 0; i < runs; i++)
		self->slots[i].bytes = self->params.host + i * transform->params_size;
	return cudaSuccess;
}

static cudaError_t init_timer(struct cuda_timer *timer)
{
	CUDA_TRY(cudaEventCreate(&timer->start));
	return cudaEventCreate(&timer->end);
}

static cudaError_t allocate(struct cuda_batch *self, const struct backend_config *config,
			    const struct backend *backend)
{
	const struct plan *plan = &config->transform->plan;
	for (size_t i = 0; i < plan->stream_count; i++) {
		if (plan->streams[i].root == PLAN_INPUT)
			CUDA_TRY(init_records(self, config, backend, i));
	}
	CUDA_TRY(init_work_space(self, config));
	CUDA_TRY(init_params(self, config, backend->max_param_runs));
	for (size_t i = 0; i < plan->group_count; i++)
		CUDA_TRY(init_timer(&self->groups[i]));
	CUDA_TRY(init_timer(&self->upload));
	CUDA_TRY(init_timer(&self->download));
	CUDA_TRY(cudaStreamCreateWithFlags(&self->own_stream, cudaStreamNonBlocking));
	CUDA_TRY(cudaEventCreateWithFlags(&self->polled_done, cudaEventDisableTiming));
	return cudaEventCreateWithFlags(&self->done,
					cudaEventBlockingSync | cudaEventDisableTiming);
}

int cuda_batch_init(struct cuda_batch *self, const struct backend_config *config,
		    const struct backend *backend, struct error *error)
{
	const struct plan *plan = &config->transform->plan;
	pass_init(&self->pass, plan, backend->order, PLAN_INPUT);
	int rc = cuda_check(allocate(self, config, backend),
			    "allocate the GPU's streams and buffers", error);
	for (size_t i = 0; rc == 0 && i < plan->group_count; i++) {
		const struct group *group = &plan->groups[i];
		const struct step *step = group->steps[0];
		if (plan_root_of(plan, i) == PLAN_INPUT && may_run_on_cpu(group) &&
		    !cpu_pass_prepare(&self->cpu, plan, i, config->direct_records))
			rc = error_set(error, ENOMEM, "no memory for step %s", group->name);
		else if (!step->on_cpu && step->form == STEP_FFT)
			rc = cuda_fft_create(&step->fft,
					     plan_most_called(plan, group, config->direct_records),
					     &self->ffts[i], error);
	}
	return rc;
}

static void destroy_event(cudaEvent_t event)
{
	if (event != NULL)
		cuda_release(cudaEventDestroy(event));
}

static void finish_timer(struct cuda_timer *timer)
{
	destroy_event(timer->start);
	destroy_event(timer->end);
}

void cuda_batch_finish(struct cuda_batch *self)
{
	destroy_event(self->polled_done);
	destroy_event(self->done);
	finish_timer(&self->upload);
	finish_timer(&self->download);
	for (size_t i = 0; i < PLAN_MAX_GROUPS; i++) {
		finish_timer(&self->groups[i]);
		cuda_fft_destroy(self->ffts[i]);
	}
	if (self->own_stream != NULL)
		cuda_release(cudaStreamDestroy(self->own_stream));
	for (size_t i = 0; i < PLAN_MAX_STREAMS; i++) {
		destroy_event(self->records[i].tail_written);
		cuda_buffer_finish(&self->records[i].buffer);
	}
	struct cuda_buffer *buffers[] = {&self->uncompacted, &self->keep, &self->scratch,
					 &self->realigned,   &self->cuts, &self->params,
					 &self->run_ends};
	for (size_t i = 0; i < ARRAY_LENGTH(buffers); i++)
		cuda_buffer_finish(buffers[i]);
	cuda_array_finish(&self->closed.labels);
	cuda_array_finish(&self->closed.values);
	free(self->slots);
	cpu_pass_finish(&self->cpu);
	pass_finish(&self->pass);
}

size_t cuda_batch_host_bytes(const struct cuda_batch *self)
{
	size_t bytes = self->params.size;
	for (size_t i = 0; i < PLAN_MAX_STREAMS; i++)
		bytes += self->records[i].buffer.size;
	return bytes;
}
