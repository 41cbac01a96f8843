/* A job is one payload's way through the engine. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/queue.h>

#include "base/guard.h"
#include "base/text.h"
#include "compile/transform.h"
#include "proto/wire.h"

/* A job's fault is an enum guard_result, or one of these. */
#define JOB_GPU_FAULT (-1)
#define JOB_OUT_OF_MEMORY (-3)
#define JOB_ABANDONED (-2) /* By engine_stop, so it is never handed back. */

/* Which staging copies a job does without, because it lies in memory given to engine_pin. */
enum route {
	ROUTE_STAGED,
	ROUTE_DIRECT_IN, /* Its records do. */
	ROUTE_DIRECT,    /* Its records and the results of its first tap do. */
};

/* What a job of no records can stand for. */
enum job_event {
	EVENT_NONE,
	EVENT_TICK, /* Nothing has come, and the clock has moved on. */
	EVENT_END,  /* Every window closes. The times of any later records start afresh. */
	EVENT_SAVE, /* The steps copy what they remember into the job's image. */
};

/* Memory that a back end has lent. Any thread may give it back, even after the engine has gone. */
struct job_loan {
	void (*give_back)(struct job_loan *loan);
};

/* What a job gets from one of the plan's taps. */
struct job_results {
	/* The submitter's, with room for transform_most_results. But where the tap grows, the
	 * engine sets it, to NULL or to memory for job_results_release, and a fault does not spoil
	 * it. */
	void *data;
	size_t count;
	size_t filtered;       /* Calls on the way there whose results a filter took out. */
	struct job_loan *loan; /* Or NULL, if the engine's memory is from malloc. */
};

/* The submitter owns the job and its memory, and leaves both alone until the job is done. */
struct job {
	const void *in;
	size_t count; /* Records. A job of none just keeps its place in the order. */
	/* For this job alone: bytes over the start of Params, and then patches inside it. */
	const void *params;
	size_t params_size;
	struct wire_bytes patches;
	struct order *order; /* From engine_open_order; NULL for the engine's own. */
	enum job_event event;
	struct image *image;
	uint64_t clock;        /* When it came, in ns since 1970; never less than the last job's. */
	enum route best_route; /* The engine may still stage it. */

	/* With a fault, the results hold nothing of use. */
	atomic_int fault;
	size_t faulty_step;

	/* The engine's. */
	STAILQ_ENTRY(job) link;
	void (*done)(void *context, struct job *job);
	void *context;
	struct version *version;
	uint64_t number;
	size_t cut;        /* Records put into batches. */
	size_t unfinished; /* Records whose batches have not come back. */

	struct job_results results[PLAN_MAX_TAPS];
};

/* Empties what the submitter sets, as far as the results of the first tap. */
static inline void job_init(struct job *job)
{
	memset(job, 0, offsetof(struct job, link));
	job->results[0].data = NULL;
}

static inline bool job_has_params(const struct job *job)
{
	return job->params_size > 0 || job->patches.size > 0;
}

/* Any thread. The first fault stands. */
void job_fail(struct job *job, int fault, size_t step);

/* For a tap that grows. The second moves more to the end of results. */
void job_results_release(struct job_results *results);
void job_results_append(struct job_results *results, struct job_results *more, size_t size);

/* "step crop divided by zero". Any version of the transform will do. */
struct short_text job_describe_fault(const struct job *job, const struct transform *transform);
