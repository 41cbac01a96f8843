/* The buffers, streams and events that every measurement uses. They last as long as the process. */
#pragma once

#include "base/error.h"
#include "plan.h"

#define RIG_MAX_RUNS 21

struct buffers {
	char *in, *out;
	char *planes_in, *planes_out;
};

struct rig {
	struct buffers buffers[MEMORY_COUNT]; /* The resident ones always exist, as scratch. */
	char *reference;                      /* The right output, in GPU memory. */
	cudaStream_t stream, side_stream;
	cudaEvent_t fork, join, marks[RIG_MAX_RUNS + 1];
};

int rig_init(struct rig *rig, const struct bench_plan *plan, struct error *error);

/* Fills the inputs for a workload, computes the reference and checks it against the host's loop. */
int rig_prepare(const struct rig *rig, const struct bench_plan *plan,
		const struct workload *workload, struct error *error);
