/* The CUDA back end: decides where and when each part of a batch's pass runs.
 *
 * A large batch is copied in by workers; the last of them queues it on a stream, sleeps until the
 * GPU is done and starts the copy out. For a small batch of a simple plan those wake-ups would cost
 * more than the work, so the loop copies it, launches it on pinned memory and polls for the end. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/cores.h"
#include "base/handle.h"
#include "base/memory.h"
#include "base/text.h"
#include "engine/backend.h"
#include "engine/cuda/cuda_check.h"
#include "engine/cuda/cuda_moves.h"
#include "engine/cuda/cuda_pass.h"
#include "engine/cuda/cuda_store.h"
#include "engine/cuda/cuda_transfer.h"
#include "engine/gpu.h"
#include "engine/pool.h"

#define BUFFERS_PER_STREAM 3 /* One filling, one on the GPU, one emptying. */
#define SMALL_BATCH_BYTES (128 * KIB)
#define POLL_NS (200 * NS_PER_US) /* Then a worker takes over the wait. */
#define COPY_PART_BYTES (512 * KIB)
#define MAX_AUTO_THREADS 8
#define MAX_DIRECT_SLICES 32
#define TICKS_PER_TIMEOUT 4

struct shared_stream {
	cudaStream_t handle;
	pthread_mutex_t lock; /* Keeps one batch's operations together. */
};

struct device {
	int id;
	struct shared_stream *streams;
	atomic_uint turn;
	atomic_uint stalled_ticks; /* Since a wait for it last ended. */
};

/* A batch, with where and how it runs. */
struct dispatch {
	struct cuda_batch cuda;
	struct device *device;
	struct work work;
	bool polled; /* Loop thread only. */
	uint64_t launched_at;
};

struct cuda_backend {
	struct backend backend;
	struct backend_config config;
	struct device devices[SETTINGS_MAX_DEVICES];
	size_t device_count, stream_count;
	size_t memory; /* Of a device, in bytes. */
	struct dispatch *dispatches;
	size_t dispatch_count;
	struct pool *pool;
	size_t copy_threads;
	uv_idle_t *poller;
	uv_timer_t *watchdog;
	atomic_bool failed;
};

struct program {
	struct cuda_kernel *kernels[SETTINGS_MAX_DEVICES];
};

static struct cuda_backend *cuda_of(struct backend *backend)
{
	return CONTAINER_OF(backend, struct cuda_backend, backend);
}

static struct dispatch *dispatch_of(struct work *work)
{
	return CONTAINER_OF(work, struct dispatch, work);
}

static void complete(struct dispatch *dispatch)
{
	struct cuda_backend *cuda = cuda_of(dispatch->cuda.batch.backend);
	cuda->config.complete(cuda->config.context, &dispatch->cuda.batch);
}

static void fail(struct dispatch *dispatch, const char *cause)
{
	if (!atomic_exchange(&cuda_of(dispatch->cuda.batch.backend)->failed, true))
		log_error("GPU %d failed: %s", dispatch->device->id, cause);
	order_break(dispatch->cuda.pass.order);
	dispatch->cuda.batch.gpu_fault = true;
	complete(dispatch);
}

static bool succeeded(struct dispatch *dispatch, cudaError_t status)
{
	if (status != cudaSuccess && dispatch->cuda.waiter != WAITER_ABANDONED)
		fail(dispatch, cudaGetErrorString(status));
	return status == cudaSuccess;
}

/* Streams take turns, so that one batch's upload overlaps the last one's kernel and download. */
static bool launch(struct dispatch *dispatch)
{
	struct cuda_backend *cuda = cuda_of(dispatch->cuda.batch.backend);
	struct device *device = dispatch->device;
	const struct program *program = dispatch->cuda.batch.version->program;
	struct shared_stream *stream = &device->streams[device->turn++ % cuda->stream_count];
	const struct cuda_kernel *kernel = program->kernels[device - cuda->devices];
	bool waits = cuda_pass_waits(&dispatch->cuda);

	pthread_mutex_lock(&stream->lock);
	cudaError_t status = cudaSetDevice(device->id);
	if (status == cudaSuccess)
		status = cuda_pass_upload(&dispatch->cuda, stream->handle);
	if (status == cudaSuccess && !waits)
		status = cuda_pass_run(&dispatch->cuda, kernel);
	pthread_mutex_unlock(&stream->lock);
	if (status == cudaSuccess && waits)
		status = cuda_pass_run(&dispatch->cuda, kernel);
	return succeeded(dispatch, status);
}

static void hand_to_workers(struct dispatch *dispatch, size_t bytes,
			    void (*run)(struct work *, size_t, size_t), void (*done)(struct work *))
{
	struct cuda_backend *cuda = cuda_of(dispatch->cuda.batch.backend);
	size_t parts = bytes / COPY_PART_BYTES;
	dispatch->work.parts = MAX(1, MIN(parts, cuda->copy_threads));
	dispatch->work.run = run;
	dispatch->work.done = done;
	pool_submit(cuda->pool, &dispatch->work);
}

static void copy_out(struct work *work, size_t part, size_t worker UNUSED)
{
	cuda_copy_out(&dispatch_of(work)->cuda, part, work->parts);
}

static void on_copied_out(struct work *work)
{
	complete(dispatch_of(work));
}

static void wait_for_gpu(struct work *work)
{
	struct dispatch *dispatch = dispatch_of(work);
	if (succeeded(dispatch, cudaSetDevice(dispatch->device->id)) &&
	    succeeded(dispatch, cuda_pass_end(&dispatch->cuda)))
		hand_to_workers(dispatch, cuda_staged_out(&dispatch->cuda), copy_out,
				on_copied_out);
}

static void copy_in(struct work *work, size_t part, size_t worker UNUSED)
{
	cuda_copy_in(&dispatch_of(work)->cuda, part, work->parts);
}

static void on_copied_in(struct work *work)
{
	if (launch(dispatch_of(work)))
		wait_for_gpu(work);
}

static void copy_nothing(struct work *work UNUSED, size_t part UNUSED, size_t worker UNUSED)
{
}

static void poll_dispatch(struct dispatch *dispatch)
{
	cudaError_t status = cudaEventQuery(dispatch->cuda.polled_done);
	uint64_t elapsed = clock_now() - dispatch->launched_at;
	if (status == cudaErrorNotReady && elapsed < POLL_NS)
		return;
	dispatch->polled = false;
	dispatch->cuda.batch.stage_ns[STAGE_COMPUTE] += MIN(elapsed, POLL_NS);
	dispatch->cuda.batch.groups[0].ns += MIN(elapsed, POLL_NS);
	if (status == cudaErrorNotReady) {
		hand_to_workers(dispatch, 0, copy_nothing, wait_for_gpu);
	} else if (status != cudaSuccess) {
		fail(dispatch, cudaGetErrorString(status));
	} else {
		cuda_copy_out(&dispatch->cuda, 0, 1);
		complete(dispatch);
	}
}

static void on_poll(uv_idle_t *poller)
{
	struct cuda_backend *cuda = poller->data;
	bool any = false;
	for (struct dispatch *dispatch = cuda->dispatches;
	     dispatch < cuda->dispatches + cuda->dispatch_count; dispatch++) {
		if (dispatch->polled)
			poll_dispatch(dispatch);
		any |= dispatch->polled;
	}
	if (!any)
		uv_idle_stop(poller);
}

static void cuda_submit(struct backend *self, struct batch *batch)
{
	struct dispatch *dispatch = CONTAINER_OF(batch, struct dispatch, cuda.batch);
	const struct transform *transform = batch->version->transform;
	size_t bytes = batch->records * transform->plan.record_bytes +
		       batch->param_runs * transform->params_size;
	bool small = batch->route == ROUTE_STAGED && bytes <= SMALL_BATCH_BYTES &&
		     !cuda_pass_waits(&dispatch->cuda);
	batch->ticket = batch->order->next_ticket++;
	cuda_pass_begin(&dispatch->cuda, small || self->in_place, small);
	if (!small) {
		hand_to_workers(dispatch, cuda_staged_in(&dispatch->cuda), copy_in, on_copied_in);
		return;
	}
	cuda_copy_in(&dispatch->cuda, 0, 1);
	dispatch->launched_at = clock_now();
	dispatch->polled = launch(dispatch);
	uv_idle_start(cuda_of(self)->poller, on_poll);
}

/* A kernel cannot be stopped, so the threads that wait for a hung one are left behind. */
static void watch_device(struct cuda_backend *cuda, struct device *device)
{
	bool hung = device->stalled_ticks >= TICKS_PER_TIMEOUT;
	bool awaited = false;
	for (struct dispatch *dispatch = cuda->dispatches;
	     dispatch < cuda->dispatches + cuda->dispatch_count; dispatch++) {
		int asleep = WAITER_ASLEEP;
		if (dispatch->device != device || dispatch->cuda.waiter != asleep)
			continue;
		awaited = true;
		if (hung && atomic_compare_exchange_strong(&dispatch->cuda.waiter, &asleep,
							   WAITER_ABANDONED))
			fail(dispatch, "no batch finished within transform.timeout");
	}
	if (awaited)
		device->stalled_ticks++;
	else
		device->stalled_ticks = 0;
}

static void on_watchdog(uv_timer_t *timer)
{
	struct cuda_backend *cuda = timer->data;
	for (size_t i = 0; i < cuda->device_count; i++)
		watch_device(cuda, &cuda->devices[i]);
}

static void cuda_unload(struct backend *self, void *loaded)
{
	struct program *program = loaded;
	for (size_t i = 0; i < cuda_of(self)->device_count; i++) {
		cuda_release(cudaSetDevice(cuda_of(self)->devices[i].id));
		cuda_kernel_destroy(program->kernels[i]);
	}
	free(program);
}

static int refuse_room(const struct step *step, size_t most, size_t left, struct error *error)
{
	const struct keeping *keeping = &step->keeping;
	error_format(error, "step %s may need %s", step->name, text_size(most).text);
	if (keeping->key_count > 0)
		error_append(error, " for %zu keys of %zu bytes", keeping->max_keys,
			     keeping_value_size(keeping));
	error_append(error, ", and the GPU has %s for it; ", text_size(left).text);
	if (keeping->key_count > 0)
		error_append(error, "lower step.%s.max_keys, or ", step->name);
	if (keeping->timing.lateness != 0)
		error_append(error, "lower step.%s.lateness, or ", step->name);
	error_append(error, "set its backend = cpu");
	return -ENODEV;
}

static int check_room(const struct plan *plan, size_t left, struct error *error)
{
	for (size_t i = 0; i < plan->group_count; i++) {
		const struct step *step = plan->groups[i].steps[0];
		size_t most = step->on_cpu || step->keeping.kind == KEEPS_NOTHING
				      ? 0
				      : cuda_store_most_bytes(&step->keeping);
		if (most > left)
			return refuse_room(step, most, left, error);
		left -= most;
	}
	return 0;
}

static int cuda_load(struct backend *self, const struct transform *transform, void **loaded,
		     struct error *error)
{
	struct cuda_backend *cuda = cuda_of(self);
	struct program *program = memory_alloc(1, sizeof(*program));
	int rc = check_room(&transform->plan, cuda->memory / cuda->config.orders, error);
	for (size_t i = 0; rc == 0 && i < cuda->device_count; i++)
		rc = cuda_kernel_load(transform, cuda->devices[i].id, &program->kernels[i], error);
	if (rc == 0)
		*loaded = program;
	else
		cuda_unload(self, program);
	return rc;
}

static int cuda_derive(struct backend *self, const struct version *base, const void *params,
		       void **loaded, struct error *error)
{
	struct cuda_backend *cuda = cuda_of(self);
	const struct program *code = base->program;
	struct program *program = memory_alloc(1, sizeof(*program));
	cudaError_t status = cudaSuccess;
	for (size_t i = 0; status == cudaSuccess && i < cuda->device_count; i++) {
		status = cudaSetDevice(cuda->devices[i].id);
		if (status == cudaSuccess)
			status = cuda_kernel_derive(code->kernels[i], params,
						    base->transform->params_size,
						    &program->kernels[i]);
	}
	if (status == cudaSuccess)
		*loaded = program;
	else
		cuda_unload(self, program);
	return cuda_check(status, "upload the parameters", error);
}

static int cuda_pin(struct backend *self, void *memory, size_t size, struct error *error)
{
	cudaError_t status = cudaSetDevice(cuda_of(self)->devices[0].id);
	if (status == cudaSuccess)
		status = cuda_buffer_pin(memory, size);
	return cuda_check(status, "pin memory", error);
}

static void cuda_unpin(struct backend *self, void *memory)
{
	if (cuda_of(self)->failed)
		return;
	cuda_release(cudaSetDevice(cuda_of(self)->devices[0].id));
	cuda_release(cudaHostUnregister(memory));
}

static cudaError_t equip(struct cuda_backend *cuda, const struct plan *plan, struct order *order)
{
	CUDA_TRY(cudaSetDevice(cuda->devices[0].id));
	if (order->tails != NULL) {
		CUDA_TRY(cuda_buffer_pin(order->tails, order->tails_size));
		CUDA_TRY(cudaHostGetDevicePointer((void **)&order->mapped_tails, order->tails, 0));
	}
	for (size_t i = 0; i < plan->group_count; i++) {
		const struct step *step = plan->groups[i].steps[0];
		if (order->stores[i] != NULL && !step->on_cpu)
			CUDA_TRY(cuda_store_create(&step->keeping, &order->stores[i]->gpu));
	}
	return cudaSuccess;
}

static int cuda_equip(struct backend *self, const struct plan *plan, struct order *order,
		      struct error *error)
{
	return cuda_check(equip(cuda_of(self), plan, order), "allocate what the steps keep", error);
}

static void cuda_strip(struct backend *self, struct order *order)
{
	if (cuda_of(self)->failed)
		return;
	cuda_release(cudaSetDevice(cuda_of(self)->devices[0].id));
	if (order->mapped_tails != NULL)
		cuda_release(cudaHostUnregister(order->tails));
	for (size_t i = 0; i < PLAN_MAX_GROUPS; i++) {
		if (order->stores[i] != NULL)
			cuda_store_destroy(order->stores[i]->gpu);
	}
}

static void cuda_destroy(struct backend *self)
{
	struct cuda_backend *cuda = cuda_of(self);
	handle_close(cuda->poller);
	handle_close(cuda->watchdog);
	if (cuda->failed)
		return; /* Any CUDA call might hang, and abandoned threads still point here. */
	pool_destroy(cuda->pool);
	for (size_t i = 0; i < cuda->dispatch_count; i++)
		cuda_batch_finish(&cuda->dispatches[i].cuda);
	for (size_t i = 0; i < cuda->device_count; i++) {
		struct shared_stream *streams = cuda->devices[i].streams;
		for (size_t k = 0; streams && k < cuda->stream_count && streams[k].handle; k++)
			cuda_release(cudaStreamDestroy(streams[k].handle));
		free(streams);
	}
	if (self->order != NULL)
		cuda_strip(self, self->order);
	order_destroy(self->order);
	free(cuda->dispatches);
	free(cuda);
}

static const struct backend_ops cuda_ops = {
	.name = cuda_kernel_backend_name,
	.load = cuda_load,
	.derive = cuda_derive,
	.unload = cuda_unload,
	.pin = cuda_pin,
	.unpin = cuda_unpin,
	.equip = cuda_equip,
	.strip = cuda_strip,
	.submit = cuda_submit,
	.destroy = cuda_destroy,
};

static cudaError_t open_devices(struct cuda_backend *cuda)
{
	const struct plan *plan = &cuda->config.transform->plan;
	for (struct device *device = cuda->devices; device < cuda->devices + cuda->device_count;
	     device++) {
		CUDA_TRY(cudaSetDevice(device->id));
		if (!plan->is_simple)
			CUDA_TRY(cuda_moves_load());
		device->streams = memory_alloc(cuda->stream_count, sizeof(*device->streams));
		for (size_t i = 0; i < cuda->stream_count; i++) {
			pthread_mutex_init(&device->streams[i].lock, NULL);
			CUDA_TRY(cudaStreamCreateWithFlags(&device->streams[i].handle,
							   cudaStreamNonBlocking));
		}
	}
	struct order *order = cuda->backend.order =
		order_create(cuda->config.transform, cuda->dispatch_count);
	return order != NULL ? equip(cuda, plan, order) : cudaErrorMemoryAllocation;
}

static int allocate(struct cuda_backend *cuda, struct error *error)
{
	const size_t devices = cuda->device_count;
	REQUIRE(devices > 0);
	int rc = cuda_check(open_devices(cuda), "allocate the GPU's streams and buffers", error);
	for (size_t i = 0; rc == 0 && i < cuda->dispatch_count; i++) {
		struct cuda_batch *batch = &cuda->dispatches[i].cuda;
		struct device *device = cuda->dispatches[i].device = &cuda->devices[i % devices];
		batch->stalled_ticks = &device->stalled_ticks;
		rc = cuda_check(cudaSetDevice(device->id), "select the GPU", error);
		if (rc == 0)
			rc = cuda_batch_init(batch, &cuda->config, &cuda->backend, error);
		backend_add_batch(&cuda->backend, &batch->batch);
		cuda->backend.buffer_bytes += cuda_batch_host_bytes(batch);
	}
	return rc;
}

static void plan(struct cuda_backend *cuda, const struct device_list *devices, const char *name)
{
	const struct engine_settings *settings = cuda->config.settings;
	const struct plan *steps = &cuda->config.transform->plan;
	bool mapped = settings->transfer == TRANSFER_MAPPED && steps->is_simple;
	/* A step's entries are on one GPU. */
	cuda->device_count = steps->keeps ? 1 : devices->count;
	for (size_t i = 0; i < cuda->device_count; i++)
		cuda->devices[i].id = devices->ids[i];
	cuda->stream_count = (size_t)settings->streams;
	cuda->copy_threads = settings->threads != SETTING_AUTO
				     ? (size_t)settings->threads
				     : MIN(howmany(cores_available(), 2), MAX_AUTO_THREADS);

	struct backend *backend = &cuda->backend;
	size_t runs = settings->batch_size / MAX(cuda->config.transform->params_size, 1);
	backend->ops = &cuda_ops;
	backend->lanes = cuda->device_count * cuda->stream_count;
	backend->max_param_runs = MAX(1, MIN(runs, BATCH_MAX_SLICES));
	backend->in_place = mapped;
	backend->best_route = ROUTE_DIRECT;
	backend->max_direct_slices = mapped ? 1 : MAX_DIRECT_SLICES;
	backend->stage_width[STAGE_COPY_IN] = cuda->copy_threads;
	backend->stage_width[STAGE_COPY_OUT] = cuda->copy_threads;
	/* A stage's time includes its wait for a link or GPU that another stream is using. */
	backend->stage_width[STAGE_COMPUTE] = backend->lanes;
	backend->stage_width[STAGE_UPLOAD] = mapped ? 0 : backend->lanes;
	backend->stage_width[STAGE_DOWNLOAD] = mapped ? 0 : backend->lanes;
	snprintf(backend->description, sizeof(backend->description),
		 "%zu x %.128s, %zu stream%s, %s", cuda->device_count, name, cuda->stream_count,
		 cuda->stream_count == 1 ? "" : "s", mapped ? "mapped" : "copy");
	STAILQ_INIT(&backend->free_batches);
	cuda->dispatch_count = backend->passes = backend->lanes * BUFFERS_PER_STREAM;
}

int backend_cuda_create(const struct backend_config *config, struct backend **backend,
			struct error *error)
{
	struct gpu_info info;
	int rc = gpu_find(&config->settings->devices, &info, error);
	if (rc != 0)
		return rc;

	struct cuda_backend *cuda = memory_alloc(1, sizeof(*cuda));
	cuda->config = *config;
	cuda->memory = info.memory;
	plan(cuda, &info.devices, info.name);
	cuda->dispatches = memory_alloc(cuda->dispatch_count, sizeof(*cuda->dispatches));
	if (allocate(cuda, error) != 0) {
		cuda_destroy(&cuda->backend);
		return -ENODEV;
	}
	/* Each batch can have a thread asleep on it, beside those that copy. */
	cuda->pool =
		pool_create(cuda->dispatch_count + cuda->copy_threads,
			    cuda_batch_uses_cpu(&config->transform->plan) ? config->timeout : 0);
	cuda->poller = handle_idle(config->loop, cuda);
	cuda->watchdog = handle_timer(config->loop, cuda);
	uint64_t tick = handle_ms(config->timeout / TICKS_PER_TIMEOUT);
	uv_timer_start(cuda->watchdog, on_watchdog, tick, tick);
	*backend = &cuda->backend;
	return 0;
}
