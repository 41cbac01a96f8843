#include "engine/cuda/cuda_transfer.h"

#include "base/clock.h"
#include "engine/cuda/cuda_check.h"
#include "engine/cuda/cuda_moves.h"

/* Below this many bytes between runs, one flat copy of the parameters beats a strided one. */
#define WORTH_SKIPPING_BYTES (4 * KIB)
#define AWAKE_NS (500 * NS_PER_US)

static size_t bytes_of(const struct pass *pass, size_t stream)
{
	return pass_count(pass, pass->streams[stream].starts) * pass->plan->streams[stream].size;
}

size_t cuda_staged_in(const struct cuda_batch *self)
{
	bool uploads = self->pass.plan->streams[PLAN_INPUT].read_on_gpu;
	return uploads && self->batch.route == ROUTE_STAGED ? bytes_of(&self->pass, PLAN_INPUT) : 0;
}

static bool goes_direct(const struct cuda_batch *self, size_t stream)
{
	return self->batch.route == ROUTE_DIRECT && stream == self->pass.plan->taps[0] &&
	       !self->records[stream].on_host;
}

/* The results of a window, and of what follows it, are in the jobs already. */
static bool is_staged_out(const struct cuda_batch *self, size_t stream)
{
	const struct plan *plan = self->pass.plan;
	bool made_on_cpu = plan->groups[plan->streams[stream].producer].steps[0]->on_cpu;
	return plan->streams[stream].root == PLAN_INPUT && !goes_direct(self, stream) &&
	       !(made_on_cpu && cpu_pass_writes_jobs(plan, stream));
}

size_t cuda_staged_out(const struct cuda_batch *self)
{
	const struct plan *plan = self->pass.plan;
	size_t bytes = 0;
	for (size_t tap = 0; tap < plan->tap_count; tap++)
		bytes += is_staged_out(self, plan->taps[tap])
				 ? bytes_of(&self->pass, plan->taps[tap])
				 : 0;
	return bytes;
}

void cuda_copy_in(struct cuda_batch *self, size_t part, size_t parts)
{
	if (cuda_staged_in(self) == 0)
		return;
	uint64_t start = clock_now();
	pass_gather(&self->pass, part, parts);
	self->batch.stage_ns[STAGE_COPY_IN] += clock_now() - start;
}

void cuda_copy_out(struct cuda_batch *self, size_t part, size_t parts)
{
	const struct plan *plan = self->pass.plan;
	uint64_t start = clock_now();
	for (size_t tap = 0; tap < plan->tap_count; tap++) {
		if (is_staged_out(self, plan->taps[tap]))
			pass_scatter(&self->pass, plan->taps[tap], part, parts);
	}
	self->batch.stage_ns[STAGE_COPY_OUT] += clock_now() - start;
}

/* The device's slots mirror the host's, so only the leading bytes that changed have to go. */
cudaError_t cuda_upload_params(struct cuda_batch *self)
{
	const struct batch *batch = &self->batch;
	size_t runs = 0;
	size_t changed = 0;
	const struct job *previous = NULL;
	for (const struct slice *slice = batch->slices; slice < batch->slices + batch->slice_count;
	     previous = slice++->job) {
		if (batch_starts_run(previous, slice->job)) {
			size_t bytes = params_slot_load(&self->slots[runs++], slice->job);
			changed = MAX(changed, bytes);
		}
	}
	REQUIRE(runs == batch->param_runs);
	size_t size = batch->version->transform->params_size;
	if (runs == 1 || size - changed < WORTH_SKIPPING_BYTES)
		return cudaMemcpyAsync(self->params.device, self->params.host,
				       (runs - 1) * size + changed, cudaMemcpyHostToDevice,
				       self->stream);
	return cudaMemcpy2DAsync(self->params.device, size, self->params.host, size, changed, runs,
				 cudaMemcpyHostToDevice, self->stream);
}

/* Between the stream's two buffers, with so much of its tail. */
static cudaError_t transfer(struct cuda_batch *self, size_t stream, size_t tail, bool upward)
{
	const struct cuda_buffer *buffer = &self->records[stream].buffer;
	size_t start = self->pass.plan->streams[stream].tail_room - tail;
	size_t size = tail + bytes_of(&self->pass, stream);
	if (size == 0)
		return cudaSuccess;
	return upward ? cudaMemcpyAsync(buffer->device + start, buffer->host + start, size,
					cudaMemcpyHostToDevice, self->stream)
		      : cudaMemcpyAsync(buffer->host + start, buffer->device + start, size,
					cudaMemcpyDeviceToHost, self->stream);
}

/* Between the stream's buffer on the device and the jobs' own pinned memory. */
static cudaError_t transfer_slices(struct cuda_batch *self, size_t stream)
{
	const struct pass *pass = &self->pass;
	const uint32_t *starts = pass->streams[stream].starts;
	size_t size = pass->plan->streams[stream].size;
	unsigned char *records = NULL;
	CUDA_TRY(cuda_locate(self, stream, &records));
	for (size_t i = 0; i < pass->slice_count; i++) {
		size_t bytes = (starts[i + 1] - starts[i]) * size;
		if (stream == PLAN_INPUT)
			CUDA_TRY(cudaMemcpyAsync(records + starts[i] * size, pass_input_of(pass, i),
						 bytes, cudaMemcpyHostToDevice, self->stream));
		else if (bytes > 0)
			CUDA_TRY(cudaMemcpyAsync(pass_results_of(pass, stream, i),
						 records + starts[i] * size, bytes,
						 cudaMemcpyDeviceToHost, self->stream));
	}
	return cudaSuccess;
}

cudaError_t cuda_upload_input(struct cuda_batch *self)
{
	if (self->mapped)
		return cudaSuccess;
	return self->batch.route == ROUTE_STAGED ? transfer(self, PLAN_INPUT, 0, true)
						 : transfer_slices(self, PLAN_INPUT);
}

cudaError_t cuda_download_taps(struct cuda_batch *self)
{
	const struct plan *plan = self->pass.plan;
	for (size_t tap = 0; !self->mapped && tap < plan->tap_count; tap++) {
		size_t stream = plan->taps[tap];
		if (plan->streams[stream].root != PLAN_INPUT)
			continue;
		if (goes_direct(self, stream))
			CUDA_TRY(transfer_slices(self, stream));
		else if (!self->records[stream].on_host)
			CUDA_TRY(transfer(self, stream, 0, false));
	}
	return cudaSuccess;
}

cudaError_t cuda_bring_to_device(struct cuda_batch *self, size_t stream)
{
	if (self->records[stream].on_device)
		return cudaSuccess;
	self->records[stream].on_device = true;
	return transfer(self, stream, self->pass.streams[stream].tail_size, true);
}

cudaError_t cuda_bring_to_host(struct cuda_batch *self, size_t stream)
{
	if (self->records[stream].on_host)
		return cudaSuccess;
	self->records[stream].on_host = true;
	CUDA_TRY(transfer(self, stream, self->pass.streams[stream].tail_size, false));
	return cuda_wait(self);
}

cudaError_t cuda_locate(const struct cuda_batch *self, size_t stream, unsigned char **records)
{
	const struct cuda_buffer *buffer = &self->records[stream].buffer;
	enum route direct = stream == PLAN_INPUT ? ROUTE_DIRECT_IN : ROUTE_DIRECT;
	if (!self->mapped || self->batch.route < direct) {
		*records = (self->mapped ? buffer->mapped : buffer->device) +
			   self->pass.plan->streams[stream].tail_room;
		return cudaSuccess;
	}
	REQUIRE(self->pass.slice_count == 1);
	void *host = stream == PLAN_INPUT ? (void *)pass_input_of(&self->pass, 0)
					  : pass_results_of(&self->pass, stream, 0);
	return cudaHostGetDevicePointer((void **)records, host, 0);
}

cudaError_t cuda_wait_for_done(struct cuda_batch *self)
{
	self->waiter = WAITER_ASLEEP;
	cudaError_t status = cudaEventSynchronize(self->done);
	if (!atomic_compare_exchange_strong(&self->waiter, &(int){WAITER_ASLEEP}, WAITER_NONE))
		return cudaErrorLaunchFailure;
	*self->stalled_ticks = 0;
	return status;
}

cudaError_t cuda_wait(struct cuda_batch *self)
{
	CUDA_TRY(cudaEventRecord(self->done, self->stream));
	return cuda_wait_for_done(self);
}

cudaError_t cuda_wait_awake(struct cuda_batch *self)
{
	CUDA_TRY(cudaEventRecord(self->polled_done, self->stream));
	for (uint64_t start = clock_now(); clock_now() - start < AWAKE_NS;) {
		cudaError_t status = cudaEventQuery(self->polled_done);
		if (status != cudaErrorNotReady)
			return status;
	}
	return cuda_wait(self);
}

cudaError_t cuda_reserve(struct cuda_batch *self, struct cuda_array *array, size_t size,
			 size_t kept)
{
	if (size <= array->size)
		return cudaSuccess;
	struct cuda_array old = *array;
	array->size = MAX(size, old.size + old.size / 2);
	CUDA_TRY(cudaMalloc(&array->memory, array->size));
	CUDA_TRY(cuda_move(array->memory, old.memory, kept, self->stream));
	if (old.memory == NULL)
		return cudaSuccess;
	CUDA_TRY(cuda_wait(self));
	return cudaFree(old.memory);
}
