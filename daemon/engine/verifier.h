/* Recomputes a few of the GPU's results on the CPU, whose build is the meaning of a file, and warns
 * when they differ. It works on copies, on one of libuv's threads, so no job waits for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

#include "base/log.h"
#include "engine/version.h"

struct verifier_stats {
	uint64_t records;    /* Recomputed. */
	uint64_t mismatches; /* Samples in which a result differed. */
	char latest[512];    /* The latest difference, in words. */
};

/* Consecutive calls of one group, with the same parameters. The back end fills in the last part. */
struct gpu_sample {
	size_t group;
	size_t most;     /* Records that there is room for. */
	uint64_t random; /* To choose them with. */

	size_t count; /* Or 0, if the batch had none. */
	uint64_t position;
	unsigned char *in;  /* From the start of the first one's history to the end of the last. */
	unsigned char *out; /* Each call's result, in its place. */
	uint8_t *keep;      /* For a group that filters. */
	unsigned char *params; /* From malloc; NULL for the version's. */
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
	size_t turns;    /* Groups tried since then. */
	struct log_limit warnings;
};

/* A sample for the back end to fill, or NULL if none is due. */
struct gpu_sample *verifier_begin(struct verifier *verifier, struct version *version);

/* Takes it back, filled or not. */
void verifier_check(struct gpu_sample *gpu);
