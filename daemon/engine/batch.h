/* A batch is a list of slices, and a slice is consecutive records of one job. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include "engine/job.h"
#include "engine/version.h"

#define BATCH_MAX_SLICES 4096

/* Where a batch's time goes. The CPU back end has only STAGE_COMPUTE. */
enum stage {
	STAGE_COPY_IN,
	STAGE_UPLOAD,
	STAGE_COMPUTE,
	STAGE_DOWNLOAD,
	STAGE_COPY_OUT,
	STAGE_COUNT,
};

struct slice {
	struct job *job;
	size_t first; /* In the job. */
	size_t count;
};

/* Why a step that keeps something made no call for a record. */
enum step_drop {
	STEP_DROP_LATE,
	STEP_DROP_BAD_TIME,
	STEP_DROP_TOO_MANY_KEYS,
	STEP_DROP_COUNT,
};

struct batch_group {
	_Atomic uint64_t records_in, records_out, records_filtered, ns;
	_Atomic uint64_t dropped[STEP_DROP_COUNT], wild_times;
};

/* The engine fills it; from submit until it is handed back it is the back end's. */
struct batch {
	struct version *version;
	struct order *order;
	struct slice slices[BATCH_MAX_SLICES];
	size_t slice_count;
	size_t records; /* 0 for an event, which has one slice. */
	/* Runs of slices that share parameters; 0 if no job brings its own. */
	size_t param_runs;
	enum route route;          /* Of every job in it. */
	struct gpu_sample *sample; /* To be filled in, or NULL. */
	struct lookout *lookout;   /* NULL unless some step is watched. */
	bool is_wanted;            /* By the lookout, so that a GPU should wait for its records. */

	/* Set by the back end, from any thread. */
	uint64_t ticket; /* Of its first pass. */
	struct batch_group groups[PLAN_MAX_GROUPS];
	_Atomic uint64_t stage_ns[STAGE_COUNT];
	bool gpu_fault;

	struct backend *backend;
	STAILQ_ENTRY(batch) link;
};

STAILQ_HEAD(batch_list, batch);

/* Whether the slice that would follow previous, a job or NULL, starts a run of parameters. */
static inline bool batch_starts_run(const struct job *previous, const struct job *job)
{
	return previous == NULL || job_has_params(previous) || job_has_params(job);
}
