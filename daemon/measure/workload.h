/* Records to measure with: more than the caches hold, as jobs with room for their results. */
#pragma once

#include "base/error.h"
#include "engine/job.h"

#define WORKLOAD_BYTES (128 * MIB)
#define WORKLOAD_JOBS 8
/* Records that bring their times cannot be repeated, so up to so many bytes are used as they are.
 */
#define WORKLOAD_TIMED_BYTES GIB

/* Whole pages, so that they can be pinned. */
struct workload_memory {
	unsigned char *bytes;
	size_t size;
};

struct workload {
	size_t in_size, out_size; /* Of a record, and of a result of the first tap. */
	size_t count;
	struct workload_memory in, out[PLAN_MAX_TAPS];
	/* The last one ends the stream, if that closes any window, so that it can start again. */
	struct job jobs[WORKLOAD_JOBS + 1];
	const struct plan *plan;
};

/* A copy of each tap's results from all the jobs. */
struct workload_results {
	void *records[PLAN_MAX_TAPS];
	size_t counts[PLAN_MAX_TAPS];
};

bool workload_is_timed(const struct transform *transform);

/* Repeats the sample's records until there are enough. Finish it on failure too. */
int workload_init(struct workload *workload, const struct transform *transform, const void *sample,
		  size_t sample_count, struct error *error);
void workload_finish(struct workload *workload);

/* Frees what the engine allocated for a finished job. */
void workload_free_results(const struct workload *workload, struct job *job);

void workload_copy_results(const struct workload *workload, const struct transform *transform,
			   struct workload_results *results);
void workload_results_finish(struct workload_results *results);
