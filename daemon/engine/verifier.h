/* Recomputes a few of the GPU's results on the CPU, whose build is the meaning of a file, and warns
 * when they differ. It works on copies, on one of libuv's threads, so no job waits for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

#include "base/log.h"
#include "engine/job.h"

struct verifier_stats {
	uint64_t records;    /* Recomputed. */
	uint64_t mismatches; /* Samples in which a result differed. */
	char latest[512];    /* The latest difference, in words. */
};

/* Set the first fields and zero the rest. It belongs to the loop's thread. */
struct verifier {
	uv_loop_t *loop;
	struct verifier_stats *stats;
	/* Gives back the use of a version that a sample took. */
	void (*release)(void *context, struct version *version);
	void *context;

	bool busy;       /* It must not be freed until this is false. */
	uint64_t due;    /* By the loop's clock. */
	uint64_t serial; /* Of the version last sampled. */
	struct log_limit warnings;
};

/* Takes a sample from a finished job, if one is due. */
void verifier_offer(struct verifier *verifier, const struct job *job);
