/* The work of a pass that is done on the CPU: all of it on that back end, and on a GPU's the groups
 * that the settings keep off it. The thread has a guard. */
#pragma once

#include "engine/cpu/chain.h"
#include "engine/params_slot.h"
#include "engine/pass.h"

/* For a step that keeps something: an item for each record or call of a pass. */
struct keeping_scratch {
	uint64_t *labels;
	uint8_t *shards;
	uint32_t *order;
	int64_t *latest;      /* With expire: the timeline's, after each record. */
	uint8_t *keep;        /* With a state. */
	unsigned char *marks; /* With bins. */
	/* Of the pass's times, where windows go by a field. */
	int64_t least, most;
};

/* Starts zeroed. */
struct cpu_pass {
	struct chain chains[PLAN_MAX_GROUPS];
	struct keeping_scratch scratch[PLAN_MAX_GROUPS];
	struct params_slot slot;
};

/* Sets up a group that it may run, for so many records of its root. False when out of memory. */
bool cpu_pass_prepare(struct cpu_pass *cpu, const struct plan *plan, size_t index, size_t records);
void cpu_pass_finish(struct cpu_pass *cpu);

/* Whether a group on the CPU writes it straight into the jobs, so that it needs no memory. */
static inline bool cpu_pass_writes_jobs(const struct plan *plan, size_t index)
{
	const struct stream *stream = &plan->streams[index];
	return stream->ratio > 0 && !stream->read_on_cpu && !stream->read_on_gpu &&
	       plan->groups[stream->producer].steps[0]->keeping.kind == KEEPS_NOTHING;
}

/* Whether groups on the CPU need the input in one piece. */
static inline bool cpu_pass_gathers(const struct transform *transform)
{
	return transform->plan.streams[PLAN_INPUT].tail_room > 0 || transform->mend_input != NULL;
}

/* Makes the input arrive in host memory. False if the order is broken. */
bool cpu_pass_take_input(struct pass *pass);

/* Runs a group whose source is in host memory, and makes what it produces arrive there. */
bool cpu_pass_run(struct cpu_pass *cpu, struct pass *pass, size_t group);

/* The parts of that. The call is for one slice, and its results follow those of the slice before.
 */
struct chain_call cpu_pass_aim(struct cpu_pass *cpu, const struct pass *pass, size_t index,
			       size_t slice);
const void *cpu_pass_params(struct cpu_pass *cpu, const struct job *job);

/* False if the job has a fault, now or from before. */
bool cpu_pass_call(struct cpu_pass *cpu, struct chain_call *call, struct job *job);

/* Gives such a job's slice its results. Zeros keep the later jobs' records at their positions. */
void cpu_pass_fill_in(struct chain_call *call, const struct pass *pass);
