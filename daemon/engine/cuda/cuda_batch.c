#include "engine/cuda/cuda_batch.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "engine/cuda/cuda_check.h"

/* Below this many bytes between runs, one flat copy of the parameters beats a strided one. */
#define WORTH_SKIPPING_BYTES (4 * KIB)

/* Timing events cost 3% of the link, so most trips' times are inferred from an earlier one's. */
#define TRIPS_PER_MARKING 32

cudaError_t cuda_batch_init(struct cuda_batch *self, const struct backend_config *config,
			    size_t max_param_runs)
{
	const struct transform *transform = config->transform;
	size_t records = config->batch_records;
	size_t runs = config->job_params && transform->params_size > 0 ? max_param_runs : 0;
	size_t on_device =
		config->settings->transfer == TRANSFER_MAPPED ? 0 : config->direct_records;
	size_t flag = transform->form == TRANSFORM_FILTER ? 1 : 0;
	size_t params = runs * transform->params_size;
	size_t ends = runs * sizeof(unsigned);
	CUDA_TRY(cuda_buffer_init(&self->in, records * transform->in_size,
				  on_device * transform->in_size));
	CUDA_TRY(cuda_buffer_init(&self->out, records * transform->out_size,
				  on_device * transform->out_size));
	CUDA_TRY(cuda_buffer_init(&self->keep, config->direct_records * flag, on_device * flag));
	CUDA_TRY(cuda_buffer_init(&self->params, params, params));
	CUDA_TRY(cuda_buffer_init(&self->run_ends, ends, ends));
	self->slots = memory_alloc(runs, sizeof(*self->slots));
	for (size_t i = 0; i < runs; i++)
		self->slots[i].bytes = self->params.host + i * transform->params_size;
	for (size_t i = 0; i < ARRAY_LENGTH(self->marks); i++)
		CUDA_TRY(cudaEventCreate(&self->marks[i]));
	CUDA_TRY(cudaEventCreateWithFlags(&self->polled_done, cudaEventDisableTiming));
	return cudaEventCreateWithFlags(&self->done,
					cudaEventBlockingSync | cudaEventDisableTiming);
}

void cuda_batch_finish(struct cuda_batch *self)
{
	if (self->polled_done != NULL)
		cuda_release(cudaEventDestroy(self->polled_done));
	if (self->done != NULL)
		cuda_release(cudaEventDestroy(self->done));
	for (size_t i = 0; i < ARRAY_LENGTH(self->marks) && self->marks[i] != NULL; i++)
		cuda_release(cudaEventDestroy(self->marks[i]));
	free(self->slots);
	cuda_buffer_finish(&self->run_ends);
	cuda_buffer_finish(&self->params);
	cuda_buffer_finish(&self->keep);
	cuda_buffer_finish(&self->out);
	cuda_buffer_finish(&self->in);
}

static const void *job_in(const struct slice *slice)
{
	const struct job *job = slice->job;
	return (const char *)job->in + slice->first * job->version->transform->in_size;
}

static void *job_out(const struct slice *slice)
{
	const struct job *job = slice->job;
	return (char *)job->out + slice->first * job->version->transform->out_size;
}

void cuda_batch_copy_in(struct cuda_batch *self, size_t part, size_t parts)
{
	struct batch *batch = &self->batch;
	if (batch->route != ROUTE_STAGED)
		return;
	size_t size = batch->version->transform->in_size;
	uint64_t start = clock_now();
	struct batch_cursor cursor = batch_part(batch, part, parts);
	for (struct slice piece; batch_next(&cursor, &piece);)
		memcpy(self->in.host + piece.offset * size, job_in(&piece), piece.count * size);
	batch->stage_ns[STAGE_COPY_IN] += clock_now() - start;
}

void cuda_batch_copy_out(struct cuda_batch *self, size_t part, size_t parts)
{
	struct batch *batch = &self->batch;
	size_t size = batch->version->transform->out_size;
	uint64_t start = clock_now();
	struct batch_cursor cursor = batch_part(batch, part, parts);
	for (struct slice piece; batch_next(&cursor, &piece);) {
		if (batch->route != ROUTE_DIRECT)
			memcpy(job_out(&piece), self->out.host + piece.offset * size,
			       piece.count * size);
		if (self->keep.host != NULL)
			memcpy(piece.job->keep + piece.first, self->keep.host + piece.offset,
			       piece.count);
		batch_finish_piece(batch, &piece);
	}
	batch->stage_ns[STAGE_COPY_OUT] += clock_now() - start;
}

/* The device's slots mirror the host's, so only the leading bytes that changed have to go. */
static cudaError_t upload_params(struct cuda_batch *self, cudaStream_t stream)
{
	const struct batch *batch = &self->batch;
	unsigned *ends = (unsigned *)self->run_ends.host;
	size_t runs = 0;
	size_t changed = 0;
	const struct job *previous = NULL;
	for (const struct slice *slice = batch->slices; slice < batch->slices + batch->slice_count;
	     previous = slice++->job) {
		if (batch_starts_run(previous, slice->job)) {
			size_t bytes = params_slot_load(&self->slots[runs++], slice->job);
			changed = MAX(changed, bytes);
		}
		ends[runs - 1] = (unsigned)(slice->offset + slice->count);
	}
	REQUIRE(runs == batch->param_runs);

	if (runs > 1)
		CUDA_TRY(cudaMemcpyAsync(self->run_ends.device, ends, runs * sizeof(*ends),
					 cudaMemcpyHostToDevice, stream));
	size_t size = batch->version->transform->params_size;
	if (runs == 1 || size - changed < WORTH_SKIPPING_BYTES)
		return cudaMemcpyAsync(self->params.device, self->params.host,
				       (runs - 1) * size + changed, cudaMemcpyHostToDevice, stream);
	return cudaMemcpy2DAsync(self->params.device, size, self->params.host, size, changed, runs,
				 cudaMemcpyHostToDevice, stream);
}

static cudaError_t upload(struct cuda_batch *self, cudaStream_t stream)
{
	const struct batch *batch = &self->batch;
	size_t size = batch->version->transform->in_size;
	if (batch->route == ROUTE_STAGED)
		return cudaMemcpyAsync(self->in.device, self->in.host, batch_staged_in(batch),
				       cudaMemcpyHostToDevice, stream);
	for (size_t i = 0; i < batch->slice_count; i++) {
		const struct slice *slice = &batch->slices[i];
		CUDA_TRY(cudaMemcpyAsync(self->in.device + slice->offset * size, job_in(slice),
					 slice->count * size, cudaMemcpyHostToDevice, stream));
	}
	return cudaSuccess;
}

static cudaError_t download(struct cuda_batch *self, cudaStream_t stream)
{
	const struct batch *batch = &self->batch;
	size_t size = batch->version->transform->out_size;
	if (self->keep.host != NULL)
		CUDA_TRY(cudaMemcpyAsync(self->keep.host, self->keep.device, batch->records,
					 cudaMemcpyDeviceToHost, stream));
	if (batch->route != ROUTE_DIRECT)
		return cudaMemcpyAsync(self->out.host, self->out.device, batch_staged_out(batch),
				       cudaMemcpyDeviceToHost, stream);
	for (size_t i = 0; i < batch->slice_count; i++) {
		const struct slice *slice = &batch->slices[i];
		CUDA_TRY(cudaMemcpyAsync(job_out(slice), self->out.device + slice->offset * size,
					 slice->count * size, cudaMemcpyDeviceToHost, stream));
	}
	return cudaSuccess;
}

static cudaError_t plan_launch(const struct cuda_batch *self, bool mapped,
			       struct kernel_launch *launch)
{
	const struct batch *batch = &self->batch;
	*launch = (struct kernel_launch){
		.in = mapped ? self->in.mapped : self->in.device,
		.out = mapped ? self->out.mapped : self->out.device,
		.keep = mapped ? self->keep.mapped : self->keep.device,
		.params = batch->param_runs > 0 ? self->params.device : NULL,
		.run_ends = (const unsigned *)self->run_ends.device,
		.run_count = (unsigned)batch->param_runs,
		.count = (unsigned)batch->records,
	};
	if (mapped && batch->route != ROUTE_STAGED) {
		REQUIRE(batch->slice_count == 1);
		CUDA_TRY(cudaHostGetDevicePointer((void **)&launch->in,
						  (void *)job_in(batch->slices), 0));
	}
	if (mapped && batch->route == ROUTE_DIRECT)
		CUDA_TRY(cudaHostGetDevicePointer(&launch->out, job_out(batch->slices), 0));
	return cudaSuccess;
}

static cudaError_t mark(struct cuda_batch *self, size_t index, cudaStream_t stream)
{
	return self->marked ? cudaEventRecord(self->marks[index], stream) : cudaSuccess;
}

cudaError_t cuda_batch_enqueue(struct cuda_batch *self, const struct cuda_kernel *kernel,
			       cudaStream_t stream, bool mapped, bool polled)
{
	self->polled = polled;
	self->marked = !polled && self->unpolled_trips++ % TRIPS_PER_MARKING == 0;
	CUDA_TRY(mark(self, 0, stream));
	if (self->batch.param_runs > 0)
		CUDA_TRY(upload_params(self, stream));
	if (!mapped)
		CUDA_TRY(upload(self, stream));
	CUDA_TRY(mark(self, 1, stream));
	struct kernel_launch launch;
	CUDA_TRY(plan_launch(self, mapped, &launch));
	CUDA_TRY(cuda_kernel_launch(kernel, launch, mapped, stream));
	CUDA_TRY(mark(self, 2, stream));
	if (!mapped)
		CUDA_TRY(download(self, stream));
	CUDA_TRY(mark(self, 3, stream));
	return cudaEventRecord(polled ? self->polled_done : self->done, stream);
}

cudaError_t cuda_batch_wait(struct cuda_batch *self, cudaStream_t stream)
{
	static const enum stage stages[] = {STAGE_UPLOAD, STAGE_COMPUTE, STAGE_DOWNLOAD};
	if (self->polled)
		CUDA_TRY(cudaEventRecord(self->done, stream));
	CUDA_TRY(cudaEventSynchronize(self->done));
	double records = (double)self->batch.records;
	for (size_t i = 0; !self->polled && i < ARRAY_LENGTH(stages); i++) {
		float ms = 0;
		if (self->marked) {
			CUDA_TRY(cudaEventElapsedTime(&ms, self->marks[i], self->marks[i + 1]));
			self->ns_per_record[i] = MAX(ms, 0) * (double)NS_PER_MS / records;
		}
		self->batch.stage_ns[stages[i]] += (uint64_t)(self->ns_per_record[i] * records);
	}
	return cudaSuccess;
}
