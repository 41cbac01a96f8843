/* The CPU back end: each part of a batch is one worker's pass. A lone function runs straight from
 * each job's input into its results. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/cores.h"
#include "base/memory.h"
#include "engine/backend.h"
#include "engine/cpu/cpu_worker.h"
#include "engine/pool.h"

/* A part must be worth waking a thread for. */
#define PART_NS (100 * NS_PER_US)

struct cpu_batch {
	struct batch batch;
	struct work work;
};

struct cpu_backend {
	struct backend backend;
	struct backend_config config;
	struct pool *pool;
	size_t threads;
	struct cpu_batch *batches;
	struct cpu_worker *workers;
	_Atomic uint64_t ps_per_record; /* What the last batch cost, in picoseconds. */
};

static struct cpu_backend *cpu_of(struct backend *backend)
{
	return CONTAINER_OF(backend, struct cpu_backend, backend);
}

static void run_part(struct work *work, size_t part, size_t index)
{
	struct batch *batch = &CONTAINER_OF(work, struct cpu_batch, work)->batch;
	struct cpu_worker *worker = &cpu_of(batch->backend)->workers[index];
	uint64_t start = clock_now();
	pass_begin(&worker->pass, batch, part, work->parts);
	REQUIRE(cpu_worker_run(worker, NULL));
	batch->stage_ns[STAGE_COMPUTE] += clock_now() - start;
}

static void on_parts_done(struct work *work)
{
	struct batch *batch = &CONTAINER_OF(work, struct cpu_batch, work)->batch;
	struct cpu_backend *cpu = cpu_of(batch->backend);
	if (batch->records > 0)
		cpu->ps_per_record = batch->stage_ns[STAGE_COMPUTE] * 1000 / batch->records;
	cpu->config.complete(cpu->config.context, batch);
}

/* The pool starts parts in the order of their tickets, so none waits for one that has no thread. */
static void cpu_submit(struct backend *self, struct batch *batch)
{
	struct cpu_backend *cpu = cpu_of(self);
	struct work *work = &CONTAINER_OF(batch, struct cpu_batch, batch)->work;
	double worth = (double)batch->records * (double)cpu->ps_per_record / (1000.0 * PART_NS);
	work->parts = MAX(howmany(MAX(batch->records, 1), cpu->workers->most_records),
			  (size_t)MIN(worth, (double)MIN(cpu->threads, batch->records)));
	batch->ticket = batch->order->next_ticket;
	batch->order->next_ticket += work->parts;
	pool_submit(cpu->pool, work);
}

static void cpu_destroy(struct backend *self)
{
	struct cpu_backend *cpu = cpu_of(self);
	pool_destroy(cpu->pool);
	for (size_t i = 0; i < cpu->threads; i++)
		cpu_worker_finish(&cpu->workers[i]);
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

int backend_cpu_create(const struct backend_config *config, struct backend **created,
		       struct error *error)
{
	int wanted = config->settings->threads;
	size_t threads = wanted == SETTING_AUTO ? cores_available() : (size_t)wanted;
	struct cpu_backend *cpu = memory_alloc(1, sizeof(*cpu));
	struct backend *backend = &cpu->backend;
	cpu->config = *config;
	cpu->threads = threads;
	cpu->workers = memory_alloc(threads, sizeof(*cpu->workers));
	backend->order = order_create(config->transform, threads);
	bool has_memory = backend->order != NULL;
	for (size_t i = 0; has_memory && i < threads; i++)
		has_memory = cpu_worker_init(&cpu->workers[i], config->transform, backend->order,
					     PLAN_INPUT);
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
	backend->lanes = backend->passes = threads;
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
