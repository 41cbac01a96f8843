/* The work of a pass that is done on the CPU: all of it on that back end, and on a GPU's the groups
 * that the settings keep off it. The thread has a guard. */
#pragma once

#include "engine/cpu/chain.h"
#include "engine/params_slot.h"
#include "engine/pass.h"

/* Starts zeroed. */
struct cpu_pass {
	struct chain chains[PLAN_MAX_GROUPS]; /* The owner sets up those that it will run. */
	struct params_slot slot;
};

void cpu_pass_finish(struct cpu_pass *cpu);

/* Whether a group on the CPU writes it straight into the jobs, so that it needs no memory. */
static inline bool cpu_pass_writes_jobs(const struct stream *stream)
{
	return stream->ratio > 0 && !stream->read_on_cpu && !stream->read_on_gpu;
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
