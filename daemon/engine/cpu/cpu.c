/* The CPU back end: workers run the transform straight from each job's input into its output. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/cores.h"
#include "base/memory.h"
#include "engine/backend.h"
#include "engine/params_slot.h"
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
	struct params_slot *slots;      /* One for each worker. */
	_Atomic uint64_t ps_per_record; /* What the last batch cost, in picoseconds. */
};

struct call {
	const struct transform *transform;
	struct slice piece;
	const void *params;
};

static struct cpu_backend *cpu_of(struct backend *backend)
{
	return CONTAINER_OF(backend, struct cpu_backend, backend);
}

static void call_transform(void *argument)
{
	const struct call *call = argument;
	const struct job *job = call->piece.job;
	size_t first = call->piece.first;
	call->transform->run((const char *)job->in + first * call->transform->in_size,
			     (char *)job->out + first * call->transform->out_size,
			     job->keep != NULL ? job->keep + first : NULL, call->piece.count,
			     call->params);
}

static const void *params_for(const struct job *job, struct params_slot *slot)
{
	const struct transform *transform = job->version->transform;
	if (!job_has_params(job))
		return transform->params;
	if (slot->bytes == NULL)
		slot->bytes = memory_aligned(TRANSFORM_MAX_ALIGN, transform->params_size);
	params_slot_load(slot, job);
	return slot->bytes;
}

static void run_part(struct work *work, size_t part, size_t worker)
{
	struct batch *batch = &CONTAINER_OF(work, struct cpu_batch, work)->batch;
	struct params_slot *slot = &cpu_of(batch->backend)->slots[worker];
	uint64_t start = clock_now();
	struct call call = {.transform = batch->version->transform};
	struct batch_cursor cursor = batch_part(batch, part, work->parts);
	while (batch_next(&cursor, &call.piece)) {
		struct job *job = call.piece.job;
		if (job->fault != 0)
			continue;
		call.params = params_for(job, slot);
		enum guard_result result = guard_run(call_transform, &call);
		if (result == GUARD_OK)
			batch_finish_piece(batch, &call.piece);
		else
			job->fault = (int)result;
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

static void cpu_submit(struct backend *self, struct batch *batch)
{
	struct cpu_backend *cpu = cpu_of(self);
	struct work *work = &CONTAINER_OF(batch, struct cpu_batch, batch)->work;
	double worth = (double)batch->records * (double)cpu->ps_per_record / (1000.0 * PART_NS);
	work->parts = (size_t)MAX(1, MIN(worth, (double)MIN(cpu->threads, batch->records)));
	pool_submit(cpu->pool, work);
}

static void cpu_destroy(struct backend *self)
{
	struct cpu_backend *cpu = cpu_of(self);
	pool_destroy(cpu->pool);
	for (size_t i = 0; i < cpu->threads; i++)
		free(cpu->slots[i].bytes);
	free(cpu->slots);
	free(cpu->batches);
	free(cpu);
}

static const struct backend_ops cpu_ops = {
	.name = "cpu",
	.submit = cpu_submit,
	.destroy = cpu_destroy,
};

struct backend *backend_cpu_create(const struct backend_config *config)
{
	int wanted = config->settings->threads;
	size_t threads = wanted == SETTING_AUTO ? cores_available() : (size_t)wanted;
	struct cpu_backend *cpu = memory_alloc(1, sizeof(*cpu));
	cpu->config = *config;
	cpu->threads = threads;
	cpu->pool = pool_create(threads, config->timeout);
	cpu->slots = memory_alloc(threads, sizeof(*cpu->slots));
	cpu->ps_per_record = 1000 * PART_NS; /* Until it is known, use every thread. */

	struct backend *backend = &cpu->backend;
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
	return backend;
}
