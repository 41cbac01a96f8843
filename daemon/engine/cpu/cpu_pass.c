#include "engine/cpu/cpu_pass.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "engine/cpu/cpu_keeping.h"
#include "engine/lookout.h"
#include "engine/state/store.h"

/* Only the pages that a pass uses take memory. */
static void *reserve(size_t size, bool *has_memory)
{
	void *memory = size > 0 ? malloc(size) : NULL;
	*has_memory &= memory != NULL || size == 0;
	return memory;
}

bool cpu_pass_prepare(struct cpu_pass *cpu, const struct plan *plan, size_t index, size_t records)
{
	const struct group *group = &plan->groups[index];
	const struct step *step = group->steps[0];
	const struct keeping *keeping = &step->keeping;
	if (keeping->kind == KEEPS_NOTHING)
		return chain_init(&cpu->chains[index], group);
	size_t count = plan_most_called(plan, group, records);
	bool has_memory = true;
	struct keeping_scratch *scratch = &cpu->scratch[index];
	scratch->labels = reserve(count * keeping->label_words * sizeof(uint64_t), &has_memory);
	scratch->shards = reserve(count, &has_memory);
	scratch->order = reserve(count * sizeof(uint32_t), &has_memory);
	scratch->latest =
		reserve(keeping->timing.expire != 0 ? count * sizeof(int64_t) : 0, &has_memory);
	scratch->keep = reserve(keeping->kind == KEEPS_STATE ? count * step->each : 0, &has_memory);
	scratch->marks = reserve(count * step->each * keeping->mark_size, &has_memory);
	return has_memory;
}

void cpu_pass_finish(struct cpu_pass *cpu)
{
	for (size_t i = 0; i < PLAN_MAX_GROUPS; i++) {
		const struct keeping_scratch *scratch = &cpu->scratch[i];
		void *arrays[] = {scratch->labels, scratch->shards, scratch->order,
				  scratch->latest, scratch->keep,   scratch->marks};
		for (size_t k = 0; k < ARRAY_LENGTH(arrays); k++)
			free(arrays[k]);
		chain_finish(&cpu->chains[i]);
	}
	free(cpu->slot.bytes);
}

bool cpu_pass_take_input(struct pass *pass)
{
	const struct transform *transform = pass->batch->version->transform;
	struct pass_stream *input = &pass->streams[PLAN_INPUT];
	pass->scattered = !cpu_pass_gathers(transform);
	if (!pass->scattered)
		pass_gather(pass, 0, 1);
	if (transform->mend_input != NULL)
		transform->mend_input(input->records, pass_count(pass, input->starts));
	return pass_arrive(pass, PLAN_INPUT);
}

const void *cpu_pass_params(struct cpu_pass *cpu, const struct job *job)
{
	const struct transform *transform = job->version->transform;
	if (!job_has_params(job))
		return job->version->params;
	if (cpu->slot.bytes == NULL)
		cpu->slot.bytes = memory_aligned(TRANSFORM_MAX_ALIGN, transform->params_size);
	params_slot_load(&cpu->slot, job);
	return cpu->slot.bytes;
}

struct chain_call cpu_pass_aim(struct cpu_pass *cpu, const struct pass *pass, size_t index,
			       size_t slice)
{
	const struct group *group = &pass->plan->groups[index];
	const struct step *step = group->steps[0];
	const struct stream *planned = pass->plan->streams;
	const struct pass_calls *calls = &pass->calls[index];
	const struct pass_stream *source = &pass->streams[group->source];
	size_t first = calls->starts[slice];
	struct chain_call call = {&cpu->chains[index], group,
				  .count = calls->starts[slice + 1] - first,
				  .position = calls->position + first * step->stride};
	if (call.count == 0)
		return call;
	ptrdiff_t offset = calls->offset + (ptrdiff_t)(first * step->stride * step->in->size);
	if (group->source == PLAN_INPUT && pass->scattered)
		call.in = (const char *)pass_input_of(pass, slice) +
			  (offset - (ptrdiff_t)(source->starts[slice] * planned[PLAN_INPUT].size));
	else
		call.in = source->records + offset;
	const struct pass_stream *out = &pass->streams[group->out];
	if (cpu_pass_writes_jobs(pass->plan, group->out))
		call.out = pass_results_of(pass, group->out, slice);
	else if (!keeping_has_windows(&step->keeping))
		call.out = out->records + out->starts[slice] * planned[group->out].size;
	if (group->turned_down != PLAN_NONE) {
		const struct pass_stream *down = &pass->streams[group->turned_down];
		call.turned_down = down->records + down->starts[slice] * step->in->size;
	}
	return call;
}

bool cpu_pass_call(struct cpu_pass *cpu, struct chain_call *call, struct job *job)
{
	if (job->fault != 0)
		return false;
	call->params = cpu_pass_params(cpu, job);
	int fault = chain_run(call);
	if (fault != 0)
		job_fail(job, fault, (size_t)(call->step - job->version->transform->steps));
	return fault == 0;
}

void cpu_pass_fill_in(struct chain_call *call, const struct pass *pass)
{
	const struct group *group = call->group;
	call->results = group->filters ? 0 : call->count * group->steps[0]->each;
	if (call->out != NULL && !cpu_pass_writes_jobs(pass->plan, group->out))
		memset(call->out, 0, call->results * pass->plan->streams[group->out].size);
	if (call->turned_down != NULL)
		memset(call->turned_down, 0, call->count * group->steps[0]->in->size);
}

static bool run_calls(struct cpu_pass *cpu, struct pass *pass, size_t group)
{
	struct store *store = pass->order->stores[group];
	if (store != NULL) {
		cpu_keeping_read(cpu, pass, group);
		return turn_take(&store->turn, pass->ticket) && cpu_keeping_run(cpu, pass, group);
	}
	for (size_t i = 0; i < pass->slice_count; i++) {
		struct chain_call call = cpu_pass_aim(cpu, pass, group, i);
		if (call.count > 0 && !cpu_pass_call(cpu, &call, pass->slices[i].job))
			cpu_pass_fill_in(&call, pass);
		pass_note_results(pass, group, i, call.results);
	}
	return pass_end_calls(pass, group);
}

bool cpu_pass_run(struct cpu_pass *cpu, struct pass *pass, size_t group)
{
	uint64_t start = clock_now();
	pass_plan_calls(pass, group);
	if (lookout_watches(pass, group))
		lookout_see_group(pass, cpu, group, (struct lookout_source){.copy = memcpy});
	bool in_order = run_calls(cpu, pass, group);
	pass->batch->groups[group].ns += clock_now() - start;
	return in_order;
}
