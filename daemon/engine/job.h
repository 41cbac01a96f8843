/* A job is one payload's way through the engine. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/queue.h>

#include "base/guard.h"
#include "proto/wire.h"

/* A job's fault is an enum guard_result, or one of these. */
#define JOB_GPU_FAULT (-1)
#define JOB_ABANDONED (-2) /* By engine_stop, so it is never handed back. */

/* Which staging copies a job does without, because it lies in memory given to engine_pin. */
enum route {
	ROUTE_STAGED,
	ROUTE_DIRECT_IN, /* Its records do. */
	ROUTE_DIRECT,    /* Its records and its results do. */
};

/* The submitter owns the job and its memory, and leaves both alone until the job is done. */
struct job {
	const void *in;
	void *out;     /* Room for count results. */
	uint8_t *keep; /* Filters only: count bytes of scratch. */
	size_t count;  /* Records. A job of none just keeps its place in the order. */
	/* For this job alone: bytes over the start of Params, and then patches inside it. */
	const void *params;
	size_t params_size;
	struct wire_bytes patches;
	enum route best_route; /* The engine may still stage it. */

	/* The outcome. With a fault, out holds nothing of use. */
	size_t kept;
	atomic_int fault;

	/* The engine's. */
	STAILQ_ENTRY(job) link;
	void (*done)(void *context, struct job *job);
	void *context;
	struct version *version;
	size_t cut;                /* Records put into batches. */
	size_t unfinished;         /* Records whose batches have not come back. */
	atomic_size_t uncompacted; /* Records whose results are not in out yet; filters only. */
};

/* Empties what the submitter sets, and leaves the rest to the engine. */
static inline void job_init(struct job *job)
{
	memset(job, 0, offsetof(struct job, kept));
}

static inline bool job_has_params(const struct job *job)
{
	return job->params_size > 0 || job->patches.size > 0;
}

/* Like guard_describe, it reads on from "the transform". */
const char *job_describe_fault(int fault);
