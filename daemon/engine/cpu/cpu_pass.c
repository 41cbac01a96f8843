#include "engine/cpu/cpu_pass.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

void cpu_pass_finish(struct cpu_pass *cpu)
{
	for (size_t i = 0; i < PLAN_MAX_GROUPS; i++)
		chain_finish(&cpu->chains[i]);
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

/* Points the call at one slice's records, and at the place for its results. */
static void aim(struct chain_call *call, const struct pass *pass, size_t index, size_t slice)
{
	const struct group *group = call->group;
	const struct step *step = group->steps[0];
	const struct stream *planned = pass->plan->streams;
	const struct pass_calls *calls = &pass->calls[index];
	const struct pass_stream *source = &pass->streams[group->source];
	size_t first = calls->starts[slice];
	size_t kept = pass->streams[group->out].starts[slice];
	ptrdiff_t offset = calls->offset + (ptrdiff_t)(first * step->stride * step->in->size);
	if (group->source == PLAN_INPUT && pass->scattered)
		call->in = (const char *)pass_input_of(pass, slice) +
			   (offset - (ptrdiff_t)(source->starts[slice] * planned[PLAN_INPUT].size));
	else
		call->in = source->records + offset;
	call->position = calls->position + first * step->stride;
	call->out = cpu_pass_writes_jobs(&planned[group->out])
			    ? pass_results_of(pass, group->out, slice)
			    : pass->streams[group->out].records + kept * planned[group->out].size;
	if (group->turned_down != PLAN_NONE)
		call->turned_down =
			pass->streams[group->turned_down].records + (first - kept) * step->in->size;
}

/* For a job that has failed. Zeros keep the later jobs' records at their positions. */
static void fill_in(struct chain_call *call, const struct pass *pass)
{
	const struct group *group = call->group;
	const struct stream *out = &pass->plan->streams[group->out];
	call->results = group->filters ? 0 : call->count * group->steps[0]->each;
	if (!cpu_pass_writes_jobs(out))
		memset(call->out, 0, call->results * out->size);
	if (call->turned_down != NULL)
		memset(call->turned_down, 0, call->count * group->steps[0]->in->size);
}

static void run_slice(struct cpu_pass *cpu, struct chain_call *call, const struct pass *pass,
		      struct job *job)
{
	if (job->fault == 0) {
		call->params = params_for(job, &cpu->slot);
		int fault = chain_run(call);
		if (fault == 0)
			return;
		if (atomic_compare_exchange_strong(&job->fault, &(int){0}, fault))
			job->faulty_step = (size_t)(call->step - job->version->transform->steps);
	}
	fill_in(call, pass);
}

bool cpu_pass_run(struct cpu_pass *cpu, struct pass *pass, size_t index)
{
	uint64_t start = clock_now();
	const struct group *group = &pass->plan->groups[index];
	const struct pass_calls *calls = pass_plan_calls(pass, index);
	uint32_t *kept = pass->streams[group->out].starts;
	struct chain_call call = {.chain = &cpu->chains[index], .group = group};
	for (size_t i = 0; i < pass->slice_count; i++) {
		call.count = calls->starts[i + 1] - calls->starts[i];
		call.results = 0;
		if (call.count > 0) {
			aim(&call, pass, index, i);
			run_slice(cpu, &call, pass, pass->slices[i].job);
		}
		kept[i + 1] = kept[i] + (uint32_t)call.results;
	}
	pass_end_calls(pass, index);
	pass->batch->groups[index].ns += clock_now() - start;
	return pass_arrive(pass, group->out) &&
	       (group->turned_down == PLAN_NONE || pass_arrive(pass, group->turned_down));
}
