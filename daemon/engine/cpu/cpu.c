/* The CPU back end: each part of a batch is one worker's pass. A lone function runs straight from
 * each job's input into its results. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/cores.h"
#include "base/memory.h"
#include "engine/backend.h"
#include "engine/cpu/cpu_pass.h"
#include "engine/pool.h"

/* A part must be worth waking a thread for. */
#define PART_NS (100 * NS_PER_US)
/* What a pass keeps between its groups should stay in the second-level cache. */
#define PASS_BYTES (256 * KIB)
#define TAILS_IN_A_PASS 4 /* Or copying a long history would be most of the work. */

struct cpu_batch {
	struct batch batch;
	struct work work;
};

struct worker {
	struct pass pass;
	struct cpu_pass cpu;
	void *memory[PLAN_MAX_STREAMS];
};

struct cpu_backend {
	struct backend backend;
	struct backend_config config;
	struct pool *pool;
	size_t threads;
	size_t pass_records; /* The most. */
	struct cpu_batch *batches;
	struct worker *workers;
	_Atomic uint64_t ps_per_record; /* What the last batch cost, in picoseconds. */
};

static struct cpu_backend *cpu_of(struct backend *backend)
{
	return CONTAINER_OF(backend, struct cpu_backend, backend);
}

static void run_part(struct work *work, size_t part, size_t index)
{
	struct batch *batch = &CONTAINER_OF(work, struct cpu_batch, work)->batch;
	struct worker *worker = &cpu_of(batch->backend)->workers[index];
	struct pass *pass = &worker->pass;
	uint64_t start = clock_now();
	pass_begin(pass, batch, part, work->parts);
	const struct plan *plan = pass->plan;
	REQUIRE(cpu_pass_take_input(pass));
	for (size_t group = 0; group < plan->group_count; group++)
		REQUIRE(cpu_pass_run(&worker->cpu, pass, group));
	for (size_t tap = 0; tap < plan->tap_count; tap++) {
		if (!cpu_pass_writes_jobs(&plan->streams[plan->taps[tap]]))
			pass_scatter(pass, plan->taps[tap], 0, 1);
	}
	batch->stage_ns[STAGE_COMPUTE] += clock_now() - start;
}

static void on_parts_done(struct work *work)
{
	struct batch *batch = &CONTAINER_OF(work, struct cpu_batch, work)->batch;
	struct cpu_backend *cpu = cpu_of(batch->backend);
	cpu->ps_per_record = batch->stage_ns[STAGE_COMPUTE] * 1000 / batch->records;
	cpu->config.complete(cpu->config.context, batch);
}

/* The pool starts parts in the order of their tickets, so none waits for one that has no thread. */
static void cpu_submit(struct backend *self, struct batch *batch)
{
	struct cpu_backend *cpu = cpu_of(self);
	struct work *work = &CONTAINER_OF(batch, struct cpu_batch, batch)->work;
	double worth = (double)batch->records * (double)cpu->ps_per_record / (1000.0 * PART_NS);
	work->parts = MAX(howmany(batch->records, cpu->pass_records),
			  (size_t)MIN(worth, (double)MIN(cpu->threads, batch->records)));
	batch->ticket = self->order->next_ticket;
	self->order->next_ticket += work->parts;
	pool_submit(cpu->pool, work);
}

static void cpu_destroy(struct backend *self)
{
	struct cpu_backend *cpu = cpu_of(self);
	pool_destroy(cpu->pool);
	for (struct worker *worker = cpu->workers; worker < cpu->workers + cpu->threads; worker++) {
		for (size_t i = 0; i < PLAN_MAX_STREAMS; i++)
			free(worker->memory[i]);
		cpu_pass_finish(&worker->cpu);
		pass_finish(&worker->pass);
	}
	order_destroy(self->order);
	free(cpu->workers);
	free(cpu->batches);
	free(cpu);
}

static const struct backend_ops cpu_ops = {
	.name = "cpu",
	.submit = cpu_submit,
	.destroy = cpu_destroy,
};

static size_t choose_pass_records(const struct backend_config *config)
{
	const struct plan *plan = &config->transform->plan;
	if (plan->is_simple && !cpu_pass_gathers(config->transform))
		return config->direct_records;
	size_t bytes = PASS_BYTES;
	for (size_t i = 0; i < plan->stream_count; i++)
		bytes = MAX(bytes, TAILS_IN_A_PASS * plan->streams[i].tail_room);
	return MAX(1, MIN(bytes / plan->record_bytes, config->direct_records));
}

static bool set_up_worker(const struct cpu_backend *cpu, struct worker *worker)
{
	const struct transform *transform = cpu->config.transform;
	const struct plan *plan = &transform->plan;
	pass_init(&worker->pass, plan, cpu->backend.order);
	for (size_t i = 0; i < plan->stream_count; i++) {
		const struct stream *stream = &plan->streams[i];
		if (i == PLAN_INPUT ? !cpu_pass_gathers(transform) : cpu_pass_writes_jobs(stream))
			continue;
		size_t size =
			stream->tail_room + plan_most(plan, i, cpu->pass_records) * stream->size;
		worker->memory[i] =
			aligned_alloc(TRANSFORM_MAX_ALIGN, roundup(size, TRANSFORM_MAX_ALIGN));
		if (worker->memory[i] == NULL)
			return false;
		worker->pass.streams[i].records =
			(unsigned char *)worker->memory[i] + stream->tail_room;
	}
	for (size_t i = 0; i < plan->group_count; i++) {
		if (!chain_init(&worker->cpu.chains[i], &plan->groups[i]))
			return false;
	}
	return true;
}

int backend_cpu_create(const struct backend_config *config, struct backend **created,
		       struct error *error)
{
	int wanted = config->settings->threads;
	size_t threads = wanted == SETTING_AUTO ? cores_available() : (size_t)wanted;
	struct cpu_backend *cpu = memory_alloc(1, sizeof(*cpu));
	struct backend *backend = &cpu->backend;
	cpu->config = *config;
	cpu->threads = threads;
	cpu->pass_records = choose_pass_records(config);
	cpu->workers = memory_alloc(threads, sizeof(*cpu->workers));
	backend->order = order_create(&config->transform->plan);
	bool has_memory = backend->order != NULL;
	for (size_t i = 0; has_memory && i < threads; i++)
		has_memory = set_up_worker(cpu, &cpu->workers[i]);
	if (!has_memory) {
		cpu_destroy(backend);
		return error_set(
			error, ENOMEM,
			"no memory for the steps' records on %zu threads; lower engine.threads",
			threads);
	}
	cpu->pool = pool_create(threads, config->timeout);
	cpu->ps_per_record = 1000 * PART_NS; /* Until it is known, use every thread. */

	backend->ops = &cpu_ops;
	backend->lanes = threads;
	backend->max_param_runs = BATCH_MAX_SLICES;
	backend->stage_width[STAGE_COMPUTE] = threads;
	snprintf(backend->description, sizeof(backend->description), "%zu thread%s", threads,
		 threads == 1 ? "" : "s");
	STAILQ_INIT(&backend->free_batches);
	cpu->batches = memory_alloc(2 * threads, sizeof(*cpu->batches));
	for (size_t i = 0; i < 2 * threads; i++) {
		cpu->batches[i].work = (struct work){.run = run_part, .done = on_parts_done};
		backend_add_batch(backend, &cpu->batches[i].batch);
	}
	*created = backend;
	return 0;
}
