#include "engine/cpu/cpu_worker.h"

#include <stdlib.h>
#include <string.h>

#include "engine/state/store.h"

/* What a pass keeps between its groups should stay in the second-level cache. */
#define PASS_BYTES (256 * KIB)
/* A pass that shares entries with other cores brings them from their caches, so it should use each
 * often. */
#define KEEPING_PASS_BYTES MIB
#define TAILS_IN_A_PASS 4 /* Or copying a long history would be most of the work. */

static size_t choose_pass_records(const struct transform *transform, const struct order *order,
				  size_t root)
{
	const struct plan *plan = &transform->plan;
	if (plan->is_simple && !cpu_pass_gathers(transform))
		return UINT32_MAX;
	size_t bytes = PASS_BYTES;
	for (size_t i = 0; root == PLAN_INPUT && i < plan->group_count; i++) {
		if (order->stores[i] != NULL && order->stores[i]->shards.count > 1)
			bytes = KEEPING_PASS_BYTES;
	}
	for (size_t i = 0; i < plan->stream_count; i++)
		bytes = MAX(bytes, TAILS_IN_A_PASS * plan->streams[i].tail_room);
	return MAX(1, bytes / plan_record_bytes(plan, root));
}

bool cpu_worker_init(struct cpu_worker *worker, const struct transform *transform,
		     struct order *order, size_t root)
{
	const struct plan *plan = &transform->plan;
	worker->most_records = choose_pass_records(transform, order, root);
	pass_init(&worker->pass, plan, order, root);
	for (size_t i = 0; i < plan->stream_count; i++) {
		const struct stream *stream = &plan->streams[i];
		if (stream->root != root || (i == PLAN_INPUT ? !cpu_pass_gathers(transform)
							     : cpu_pass_writes_jobs(plan, i)))
			continue;
		size_t size =
			stream->tail_room + plan_most(plan, i, worker->most_records) * stream->size;
		worker->memory[i] =
			aligned_alloc(TRANSFORM_MAX_ALIGN, roundup(size, TRANSFORM_MAX_ALIGN));
		if (worker->memory[i] == NULL)
			return false;
		worker->pass.streams[i].records =
			(unsigned char *)worker->memory[i] + stream->tail_room;
	}
	for (size_t i = 0; i < plan->group_count; i++) {
		if (plan_root_of(plan, i) == root &&
		    !cpu_pass_prepare(&worker->cpu, plan, i, worker->most_records))
			return false;
	}
	return true;
}

void cpu_worker_finish(struct cpu_worker *worker)
{
	for (size_t i = 0; i < PLAN_MAX_STREAMS; i++)
		free(worker->memory[i]);
	cpu_pass_finish(&worker->cpu);
	pass_finish(&worker->pass);
}

static bool take_records(struct pass *pass, const void *records)
{
	struct pass_stream *root = &pass->streams[pass->root];
	if (records != NULL)
		memcpy(root->records, records,
		       pass_count(pass, root->starts) * pass->plan->streams[pass->root].size);
	return pass_arrive(pass, pass->root);
}

bool cpu_worker_run(struct cpu_worker *worker, const void *records)
{
	struct pass *pass = &worker->pass;
	const struct plan *plan = pass->plan;
	bool in_order =
		pass->root == PLAN_INPUT ? cpu_pass_take_input(pass) : take_records(pass, records);
	for (size_t group = 0; in_order && group < plan->group_count; group++) {
		if (plan_root_of(plan, group) == pass->root)
			in_order = cpu_pass_run(&worker->cpu, pass, group);
	}
	for (size_t tap = 0; in_order && tap < plan->tap_count; tap++) {
		size_t stream = plan->taps[tap];
		if (plan->streams[stream].root == pass->root && !cpu_pass_writes_jobs(plan, stream))
			pass_scatter(pass, stream, 0, 1);
	}
	return in_order;
}
