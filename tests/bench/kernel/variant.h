/* The ways to transform an array of records that the benchmark compares. */
#pragma once

#include "engine/cuda/cuda_kernel.h"
#include "rig.h"

struct job {
	const struct rig *rig;
	const struct workload *workload;
	const struct cuda_kernel *kernel; /* The daemon's. */
	enum memory_kind memory;
	size_t count;
};

typedef int job_fn(const struct job *job, struct error *error);

struct variant {
	const char *name;
	bool rival; /* Does the daemon's job, from an array of structs to an array of structs. */
	job_fn *prepare; /* Queues work that is not timed; may be NULL. */
	job_fn *run;     /* Queues one timed run. */
	job_fn *check;   /* Waits, and fails unless the output is right. */
};

extern const struct variant variants[VARIANT_COUNT];

/* Why the variant cannot exist for the workload, or NULL. */
const char *variant_obstacle(enum variant_kind kind, const struct workload *workload);
