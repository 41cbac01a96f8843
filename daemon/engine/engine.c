#include "engine/engine.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/memory.h"
#include "engine/backend.h"
#include "engine/lookout.h"
#include "engine/orders.h"

/* With every lane busy, a smaller batch does better to wait and grow. */
#define WORTH_QUEUEING_BYTES (256 * KIB)
/* Below this, a transfer of its own costs a pinned job more than the staging copy does. */
#define WORTH_DIRECT_BYTES (128 * KIB)
/* To keep the link fuller, batches that need no staging may be so much larger, up to this size. */
#define DIRECT_FACTOR 4
#define DIRECT_BYTES (16 * MIB)
/* While a step has left the GPU, a batch is one core's work, and should fit its cache. */
#define CACHED_BYTES MIB
#define FLOOD_DELAY_NS NS_PER_MS

struct engine {
	struct engine_config config;
	struct backend_config backend_config;
	struct backend *backend; /* Never changes, so other threads may use it. */
	struct backend *active;  /* The same; once the GPU has failed, the CPU or NULL. */
	struct version *version;
	size_t record_bytes; /* The plan's. */
	size_t retiring;     /* Versions being unloaded on libuv's threads. */

	STAILQ_HEAD(, job) jobs;
	struct job *next_to_cut; /* The first with records that are in no batch yet. */
	uint64_t jobs_submitted;
	size_t waiting_records, waiting_jobs;
	uint64_t waiting_since, max_delay;
	bool delay_is_auto;
	uv_timer_t *delay_timer;
	bool closing, jobs_have_orders;
	void (*stopped)(void *context); /* Until it has been called. */
	void *stopped_context;

	pthread_mutex_t lock;
	struct batch_list returned; /* Under the lock. */
	struct orders orders;
	uv_async_t *wake;

	struct verifier verifier;
	struct lookout lookout;
	struct engine_stats stats;
	char *fallback;
};

const char *engine_stage_name(enum stage stage)
{
	static const char *const names[] = {"copy_in", "upload", "compute", "download", "copy_out"};
	return names[stage];
}

static void on_retired(void *context)
{
	struct engine *engine = context;
	engine->retiring--;
	uv_async_send(engine->wake);
}

/* Unloading waits for the GPU, so it happens off the loop, and not at all on a GPU that failed. */
static void release_version(struct engine *engine, struct version *version)
{
	if (--version->users > 0)
		return;
	struct version *base = version->base;
	if (engine->stats.gpu_failed || engine->closing) {
		version_destroy(version, engine->stats.gpu_failed ? NULL : engine->backend);
	} else {
		engine->retiring++;
		version_retire(version, engine->backend, engine->config.loop, on_retired, engine);
	}
	if (base != NULL)
		release_version(engine, base);
}

static void on_sample_checked(void *context, struct version *version)
{
	struct engine *engine = context;
	release_version(engine, version);
	uv_async_send(engine->wake);
}

/* A kernel may take a record's alignment, up to 16 bytes, for granted. */
static bool is_aligned(const void *records, size_t record_size)
{
	return (uintptr_t)records % MIN(record_size & -record_size, 16) == 0;
}

static enum route route_of(const struct engine *engine, const struct job *job)
{
	const struct transform *transform = job->version->transform;
	enum route route = MIN(job->best_route, engine->active->best_route);
	if (route == ROUTE_STAGED || job->count * engine->record_bytes < WORTH_DIRECT_BYTES)
		return ROUTE_STAGED;
	bool mapped = engine->active->in_place;
	/* The GPU mends bools where they lie, which must not be in the submitter's memory. */
	if (mapped && (transform->mend_input != NULL || !is_aligned(job->in, transform->in_size)))
		return ROUTE_STAGED;
	if (mapped && !is_aligned(job->results[0].data, transform->out_size))
		return ROUTE_DIRECT_IN;
	return route;
}

/* An event goes through a back end as if it were one record. */
static size_t weight_of(const struct job *job)
{
	return job->event != EVENT_NONE ? 1 : job->count;
}

static void finish_cutting_job(struct engine *engine)
{
	struct job *job = engine->next_to_cut;
	do
		job = STAILQ_NEXT(job, link);
	while (job != NULL && weight_of(job) == 0);
	engine->next_to_cut = job;
	engine->waiting_jobs--;
}

static size_t capacity_of(const struct engine *engine, const struct batch *batch)
{
	const struct backend_config *config = &engine->backend_config;
	for (size_t i = 0; i < batch->version->transform->plan.group_count; i++) {
		const struct store *store = batch->order->stores[i];
		if (store != NULL && store->gauges.cpu_reason != CPU_NO_REASON)
			return MAX(1,
				   MIN(config->batch_records, CACHED_BYTES / engine->record_bytes));
	}
	return batch->route == ROUTE_DIRECT ? config->direct_records : config->batch_records;
}

static void cut_batch(struct engine *engine, struct batch *batch)
{
	const struct backend *backend = batch->backend;
	batch->version = engine->next_to_cut->version;
	const struct order *order = engine->next_to_cut->order;
	batch->order = order != NULL ? engine->next_to_cut->order : backend->order;
	batch->route = route_of(engine, engine->next_to_cut);
	const size_t capacity = capacity_of(engine, batch);
	batch->slice_count = batch->records = 0;
	size_t max_slices =
		batch->route == ROUTE_STAGED ? BATCH_MAX_SLICES : backend->max_direct_slices;
	size_t runs = 0;
	bool any_params = false;

	for (struct job *job, *previous = NULL; (job = engine->next_to_cut) != NULL;
	     previous = job) {
		bool starts_run = batch_starts_run(previous, job);
		bool stands_alone = previous != NULL && previous->event + job->event != EVENT_NONE;
		if (stands_alone || batch->records == capacity ||
		    batch->slice_count == max_slices || job->version != batch->version ||
		    job->order != order || route_of(engine, job) != batch->route ||
		    (starts_run && runs == backend->max_param_runs))
			break;
		runs += starts_run;
		any_params |= job_has_params(job);
		size_t count = MIN(job->count - job->cut, capacity - batch->records);
		batch->slices[batch->slice_count++] = (struct slice){job, job->cut, count};
		batch->records += count;
		job->cut += count;
		if (job->cut == job->count)
			finish_cutting_job(engine);
	}
	batch->param_runs = any_params ? runs : 0;
	engine->waiting_records -= batch->records;
}

/* For want of a back end that could give the right results. */
static void fail_uncut_job(struct engine *engine)
{
	struct job *job = engine->next_to_cut;
	job->fault = JOB_GPU_FAULT;
	job->unfinished -= weight_of(job) - job->cut;
	engine->waiting_records -= job->count - job->cut;
	finish_cutting_job(engine);
}

static void on_delay_over(uv_timer_t *timer)
{
	engine_flush(timer->data);
}

static bool should_start_batch(struct engine *engine)
{
	if (engine->next_to_cut == NULL || STAILQ_EMPTY(&engine->active->free_batches))
		return false;
	if (engine->waiting_records >= engine->backend_config.batch_records ||
	    engine->waiting_jobs >= BATCH_MAX_SLICES)
		return true;
	if (engine->max_delay > 0) {
		uint64_t waited = clock_now() - engine->waiting_since;
		if (waited < engine->max_delay) {
			uv_timer_start(engine->delay_timer, on_delay_over,
				       handle_ms(engine->max_delay - waited), 0);
			return false;
		}
	}
	return engine->stats.batches_in_flight < engine->active->lanes ||
	       engine->waiting_records * engine->record_bytes >= WORTH_QUEUEING_BYTES;
}

static void start_batches(struct engine *engine)
{
	while (engine->active == NULL && engine->next_to_cut != NULL)
		fail_uncut_job(engine);
	while (should_start_batch(engine)) {
		struct backend *backend = engine->active;
		struct batch *batch = STAILQ_FIRST(&backend->free_batches);
		STAILQ_REMOVE_HEAD(&backend->free_batches, link);
		cut_batch(engine, batch);
		if (engine->stats.on_gpu && engine->config.settings->engine.verify &&
		    batch->records > 0)
			batch->sample = verifier_begin(&engine->verifier, batch->version);
		batch->lookout = engine->lookout.groups != 0 ? &engine->lookout : NULL;
		batch->is_wanted = batch->lookout != NULL && lookout_wants_passes(batch->lookout);
		engine->stats.batches_in_flight++;
		backend->ops->submit(backend, batch);
	}
}

static bool hand_back_jobs(struct engine *engine)
{
	bool any = false;
	for (struct job *job;
	     (job = STAILQ_FIRST(&engine->jobs)) != NULL && job->unfinished == 0;) {
		STAILQ_REMOVE_HEAD(&engine->jobs, link);
		if (engine->lookout.count > 0)
			lookout_see_job(&engine->lookout, job);
		release_version(engine, job->version);
		job->done(job->context, job);
		any = true;
	}
	return any;
}

void engine_flush(struct engine *engine)
{
	if (engine->closing)
		return;
	do
		start_batches(engine);
	while (hand_back_jobs(engine));
}

static void activate(struct engine *engine, struct backend *backend)
{
	engine->active = backend;
	engine->stats.backend = backend->ops->name;
	engine->stats.on_gpu = backend->ops->pin != NULL;
	engine->stats.description = backend->description;
	engine->stats.buffer_bytes += backend->buffer_bytes;
	for (int stage = 0; stage < STAGE_COUNT; stage++)
		engine->stats.stage_width[stage] = backend->stage_width[stage];
}

static void fall_back(struct engine *engine)
{
	engine->stats.gpu_failed = true;
	if (engine->version->transform->plan.remembering != NULL)
		log_error("what the steps remember was lost with the GPU, so no more records can "
			  "be transformed");
	/* The two back ends would not know where each other's results for it go. */
	if (engine->next_to_cut != NULL && engine->next_to_cut->cut > 0)
		fail_uncut_job(engine);
	engine->backend_config.transform = engine->version->transform;
	engine->active = NULL;
	struct backend *cpu = NULL;
	struct error error;
	if (engine->version->transform->plan.remembering != NULL)
		return;
	if (backend_cpu_create(&engine->backend_config, &cpu, &error) == 0)
		activate(engine, cpu);
	else
		log_error("%s", error.text);
}

static void count_groups(struct engine *engine, struct batch *batch)
{
	for (size_t i = 0; i < engine->version->transform->plan.group_count; i++) {
		struct group_stats *totals = &engine->stats.groups[i];
		totals->records_in += batch->groups[i].records_in;
		totals->records_out += batch->groups[i].records_out;
		totals->records_filtered += batch->groups[i].records_filtered;
		totals->ns += batch->groups[i].ns;
		for (size_t reason = 0; reason < STEP_DROP_COUNT; reason++)
			totals->dropped[reason] += batch->groups[i].dropped[reason];
		totals->wild_times += batch->groups[i].wild_times;
		memset(&batch->groups[i], 0, sizeof(batch->groups[i]));
	}
}

static void take_back(struct engine *engine, struct batch *batch)
{
	for (size_t i = 0; i < batch->slice_count; i++) {
		batch->slices[i].job->unfinished -= MAX(batch->slices[i].count, 1);
		if (batch->gpu_fault)
			batch->slices[i].job->fault = JOB_GPU_FAULT;
	}
	engine->stats.batches++;
	engine->stats.records += batch->records;
	for (int stage = 0; stage < STAGE_COUNT; stage++)
		engine->stats.stage_ns[stage] += atomic_exchange(&batch->stage_ns[stage], 0);
	count_groups(engine, batch);
	if (batch->sample != NULL) {
		batch->sample->count = batch->gpu_fault ? 0 : batch->sample->count;
		verifier_check(batch->sample);
		batch->sample = NULL;
	}
	engine->stats.batches_in_flight--;
	STAILQ_INSERT_TAIL(&batch->backend->free_batches, batch, link);

	if (batch->gpu_fault && !engine->stats.gpu_failed)
		fall_back(engine);
}

static bool is_idle(const struct engine *engine)
{
	return engine->stats.batches_in_flight == 0 && engine->retiring == 0 &&
	       !engine->verifier.busy;
}

static void finish_stopping(struct engine *engine)
{
	struct job *job = NULL;
	STAILQ_FOREACH(job, &engine->jobs, link) {
		const struct transform *transform = job->version->transform;
		for (size_t tap = 0; tap < transform->plan.tap_count; tap++) {
			if (transform_tap(transform, tap)->grows)
				job_results_release(&job->results[tap]);
		}
		release_version(engine, job->version);
	}
	STAILQ_INIT(&engine->jobs);
	void (*stopped)(void *context) = engine->stopped;
	engine->stopped = NULL;
	stopped(engine->stopped_context);
}

static void on_wake(uv_async_t *wake)
{
	struct engine *engine = wake->data;
	struct batch_list returned = STAILQ_HEAD_INITIALIZER(returned);
	pthread_mutex_lock(&engine->lock);
	STAILQ_CONCAT(&returned, &engine->returned);
	pthread_mutex_unlock(&engine->lock);
	for (struct batch *batch; (batch = STAILQ_FIRST(&returned)) != NULL;) {
		STAILQ_REMOVE_HEAD(&returned, link);
		take_back(engine, batch);
	}
	if (engine->stopped != NULL && is_idle(engine))
		finish_stopping(engine);
	else
		engine_flush(engine);
}

static void complete_batch(void *context, struct batch *batch)
{
	struct engine *engine = context;
	pthread_mutex_lock(&engine->lock);
	STAILQ_INSERT_TAIL(&engine->returned, batch, link);
	pthread_mutex_unlock(&engine->lock);
	uv_async_send(engine->wake);
}

void engine_submit(struct engine *engine, struct job *job,
		   void (*done)(void *context, struct job *job), void *context)
{
	REQUIRE(!job_has_params(job) || engine->config.job_params);
	job->done = done;
	engine->jobs_have_orders |= job->order != NULL;
	job->context = context;
	job->version = engine->version;
	job->version->users++;
	job->cut = 0;
	job->number = engine->jobs_submitted++;
	job->unfinished = weight_of(job);
	const struct transform *transform = job->version->transform;
	for (size_t tap = 0; tap < transform->plan.tap_count; tap++) {
		job->results[tap].count = job->count * transform_tap(transform, tap)->ratio;
		job->results[tap].filtered = 0;
		job->results[tap].loan = NULL;
		if (transform_tap(transform, tap)->grows)
			job->results[tap].data = NULL;
	}
	atomic_init(&job->fault, 0);
	STAILQ_INSERT_TAIL(&engine->jobs, job, link);
	if (weight_of(job) == 0)
		return;
	engine->waiting_records += job->count;
	engine->waiting_jobs++;
	if (engine->next_to_cut == NULL) {
		engine->next_to_cut = job;
		engine->waiting_since = engine->max_delay > 0 ? clock_now() : 0;
	}
}

void engine_flush_now(struct engine *engine)
{
	engine->waiting_since = clock_now() - engine->max_delay;
	engine_flush(engine);
}

void engine_expect_flood(struct engine *engine, bool flood)
{
	if (engine->delay_is_auto)
		engine->max_delay = flood ? FLOOD_DELAY_NS : 0;
}

void engine_hurry(struct engine *engine)
{
	engine->delay_is_auto = false;
	engine->max_delay = 0;
	engine_flush(engine);
}

int engine_prepare(struct engine *engine, struct transform *transform, struct version **version,
		   struct error *error)
{
	int rc = version_load(engine->backend, transform, version, error);
	if (rc != 0)
		transform_destroy(transform);
	return rc;
}

int engine_prepare_params(struct engine *engine, const void *params, struct version **version,
			  struct error *error)
{
	struct version *base =
		engine->version->base != NULL ? engine->version->base : engine->version;
	const struct transform *transform = base->transform;
	void *own = memory_aligned(TRANSFORM_MAX_ALIGN, transform->params_size);
	memcpy(own, params, transform->params_size);
	if (transform->mend_params != NULL)
		transform->mend_params(own);
	int rc = version_derive(engine->backend, base, own, version, error);
	if (rc != 0)
		free(own);
	return rc;
}

void engine_adopt(struct engine *engine, struct version *version)
{
	if (version->base != NULL)
		version->base->users++;
	release_version(engine, engine->version);
	engine->version = version;
}

/* auto falls back when the GPU or its compiler is missing, and for C to which the GPU would give
 * another meaning; not when the transform does not compile. */
static int open_backend(struct engine *engine, struct transform *transform, struct error *error)
{
	enum backend_choice choice = engine->config.settings->engine.backend;
	if (choice != BACKEND_CPU && transform->plan.gpu_groups > 0) {
		int rc = backend_cuda_create(&engine->backend_config, &engine->backend, error);
		if (rc == 0)
			rc = version_load(engine->backend, transform, &engine->version, error);
		if (rc == -TRANSFORM_CPU_ONLY && choice == BACKEND_CUDA)
			return -EINVAL;
		if (rc != -ENODEV && rc != -ENOTSUP && rc != -TRANSFORM_CPU_ONLY)
			return rc;
		if (choice == BACKEND_CUDA) {
			error_prefix(error, "engine.backend = cuda, but there is no usable GPU");
			return rc;
		}
		if (engine->backend != NULL)
			engine->backend->ops->destroy(engine->backend);
		engine->backend = NULL;
		engine->stats.fallback = engine->fallback = memory_strdup(error->text);
	}
	int rc = backend_cpu_create(&engine->backend_config, &engine->backend, error);
	return rc != 0 ? rc : version_load(engine->backend, transform, &engine->version, error);
}

int engine_create(const struct engine_config *config, struct transform *transform,
		  struct engine **created, struct error *error)
{
	const struct engine_settings *settings = &config->settings->engine;
	struct engine *engine = memory_alloc(1, sizeof(*engine));
	engine->config = *config;
	engine->record_bytes = transform->plan.record_bytes;
	engine->delay_is_auto = settings->max_delay == SETTING_AUTO_DURATION;
	engine->max_delay = engine->delay_is_auto ? 0 : settings->max_delay;
	size_t direct_size =
		MAX(settings->batch_size, MIN(DIRECT_FACTOR * settings->batch_size, DIRECT_BYTES));
	engine->backend_config = (struct backend_config){
		.loop = config->loop,
		.settings = settings,
		.transform = transform,
		.batch_records = MAX(1, settings->batch_size / engine->record_bytes),
		.direct_records = MAX(1, direct_size / engine->record_bytes),
		.timeout = config->settings->transform.timeout,
		.job_params = config->job_params,
		.orders = (size_t)MAX(config->settings->input.broker.partitions, 1),
		.complete = complete_batch,
		.context = engine,
	};
	engine->verifier = (struct verifier){.loop = config->loop,
					     .stats = &engine->stats.verified,
					     .release = on_sample_checked,
					     .context = engine};
	STAILQ_INIT(&engine->jobs);
	STAILQ_INIT(&engine->returned);
	pthread_mutex_init(&engine->lock, NULL);
	orders_init(&engine->orders);
	lookout_init(&engine->lookout);
	engine->wake = handle_async(config->loop, on_wake, engine);
	engine->delay_timer = handle_timer(config->loop, engine);

	int rc = open_backend(engine, transform, error);
	if (rc != 0) {
		transform_destroy(transform);
		engine_destroy(engine);
		return rc;
	}
	activate(engine, engine->backend);
	*created = engine;
	return 0;
}

void engine_stop(struct engine *engine, void (*stopped)(void *context), void *context)
{
	engine->stopped = stopped;
	engine->stopped_context = context;
	engine->closing = true;
	/* Or each job that hangs would add a transform.timeout to the wait. */
	struct job *job = NULL;
	STAILQ_FOREACH(job, &engine->jobs, link)
		job->fault = JOB_ABANDONED;
	uv_async_send(engine->wake);
}

void engine_destroy(struct engine *engine)
{
	if (engine == NULL)
		return;
	REQUIRE(is_idle(engine) && STAILQ_EMPTY(&engine->jobs));
	engine->closing = true;
	if (engine->version != NULL)
		release_version(engine, engine->version);
	if (engine->active != NULL && engine->active != engine->backend)
		engine->active->ops->destroy(engine->active);
	if (engine->backend != NULL)
		engine->backend->ops->destroy(engine->backend);
	handle_close(engine->wake);
	handle_close(engine->delay_timer);
	pthread_mutex_destroy(&engine->lock);
	orders_finish(&engine->orders);
	lookout_finish(&engine->lookout);
	free(engine->fallback);
	free(engine);
}

const struct transform *engine_transform(const struct engine *engine)
{
	return engine->version->transform;
}

const void *engine_params(const struct engine *engine)
{
	return engine->version->params;
}

const struct engine_stats *engine_stats(const struct engine *engine)
{
	return &engine->stats;
}

struct lookout *engine_lookout(struct engine *engine)
{
	return &engine->lookout;
}

size_t engine_batch_records(const struct engine *engine)
{
	return engine->backend_config.batch_records;
}

size_t engine_incomplete_records(const struct engine *engine, size_t group)
{
	const struct plan *plan = &engine->version->transform->plan;
	return order_incomplete(engine->backend->order, plan, &plan->groups[group]) +
	       orders_incomplete((struct orders *)&engine->orders, plan, group);
}

const struct store_gauges *engine_gauges(const struct engine *engine, size_t group)
{
	const struct store *store = engine->backend->order->stores[group];
	if (store == NULL || engine->jobs_have_orders)
		return store != NULL ? orders_gauges((struct orders *)&engine->orders, group)
				     : NULL;
	return &store->gauges;
}

int engine_open_order(struct engine *engine, struct image *image, struct order **order,
		      struct error *error)
{
	return orders_open(&engine->orders, engine->backend, engine->version->transform, image,
			   order, error);
}

void engine_close_order(struct engine *engine, struct order *order)
{
	if (order != NULL)
		orders_close(&engine->orders, engine->backend, order);
}

void engine_restore(struct engine *engine, struct image *image)
{
	REQUIRE(engine->jobs_submitted == 0);
	order_restore(engine->backend->order, &engine->version->transform->plan, image);
}

int engine_pin(struct engine *engine, void *memory, size_t size, struct error *error)
{
	struct backend *backend = engine->backend;
	return backend->ops->pin != NULL ? backend->ops->pin(backend, memory, size, error) : 0;
}

void engine_unpin(struct engine *engine, void *memory)
{
	if (engine->backend->ops->unpin != NULL)
		engine->backend->ops->unpin(engine->backend, memory);
}
