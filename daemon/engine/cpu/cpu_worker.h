/* All that one thread needs to take passes through the groups that come of one root stream: the
 * input, or the results of a window. */
#pragma once

#include "engine/cpu/cpu_pass.h"

struct cpu_worker {
	struct pass pass;
	struct cpu_pass cpu;
	size_t most_records; /* Of the root, in a pass. */
	void *memory[PLAN_MAX_STREAMS];
};

/* It starts zeroed. False when out of memory; finish it then too. */
bool cpu_worker_init(struct cpu_worker *worker, const struct transform *transform,
		     struct order *order, size_t root);
void cpu_worker_finish(struct cpu_worker *worker);

/* For a pass that has begun. records are the window's, and NULL for the input. False if the order
 * is broken. */
bool cpu_worker_run(struct cpu_worker *worker, const void *records);
