/* The engine cuts jobs into batches, runs them on a back end and hands the jobs back in the order
 * in which they came. It knows nothing of sockets or files. Everything here belongs to the loop's
 * thread unless it says otherwise. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

#include "base/error.h"
#include "compile/transform.h"
#include "engine/batch.h"
#include "engine/job.h"
#include "engine/state/store.h"
#include "engine/verifier.h"
#include "settings/settings.h"

struct engine;

struct engine_config {
	uv_loop_t *loop;
	const struct settings *settings; /* Outlives the engine. */
	bool job_params;                 /* Jobs may bring parameters. */
};

/* Every call of a group's first step ends as a record out or a record filtered. */
struct group_stats {
	uint64_t records_in, records_out, records_filtered;
	uint64_t dropped[STEP_DROP_COUNT]; /* Records that got no call. */
	uint64_t wild_times;
	uint64_t ns; /* Summed over threads and streams. */
};

struct engine_stats {
	const char *backend;     /* "cuda" or "cpu". */
	const char *description; /* The card, or the threads. */
	const char *fallback;    /* Why auto did not get the GPU, or NULL. */
	bool on_gpu;
	/* The GPU failed or hung, and its batches were lost. The CPU does the jobs that remain,
	 * unless their results depend on those batches. */
	bool gpu_failed;
	uint64_t batches, records;
	uint64_t stage_ns[STAGE_COUNT];
	size_t stage_width[STAGE_COUNT]; /* How much of a stage can run at once; 0 if unused. */
	struct group_stats groups[PLAN_MAX_GROUPS];
	size_t batches_in_flight;
	size_t buffer_bytes;
	struct verifier_stats verified;
};

/* "copy_in", "upload" and so on. */
const char *engine_stage_name(enum stage stage);

/* Takes the transform, even on failure. Blocks. */
int engine_create(const struct engine_config *config, struct transform *transform,
		  struct engine **created, struct error *error);

/* Forgets unfinished jobs without calling back. Calls stopped from the loop, once no other thread
 * works on a job or a version. */
void engine_stop(struct engine *engine, void (*stopped)(void *context), void *context);

/* It has stopped, or has never had a job. After a GPU failure the GPU's resources stay allocated,
 * and the process should end with _exit. Accepts NULL. */
void engine_destroy(struct engine *engine);

/* Binds the job to the current version and queues it. Work starts at the next engine_flush. done
 * runs once, never from inside this call, and may submit more. */
void engine_submit(struct engine *engine, struct job *job,
		   void (*done)(void *context, struct job *job), void *context);

/* Starts what can start, and calls back for what is done. The engine flushes by itself whenever a
 * batch comes back, so a submitter calls this once after each burst. */
void engine_flush(struct engine *engine);

/* The same, for a submitter with no room for more: what is waiting stops waiting for company. */
void engine_flush_now(struct engine *engine);

/* In a flood, engine.max_delay = auto waits a little for full batches. This is not for senders who
 * wait for their results: holding those back would end the flood. */
void engine_expect_flood(struct engine *engine, bool flood);

/* Stops holding records back for engine.max_delay, for good. */
void engine_hurry(struct engine *engine);

/* The current version's; valid until engine_adopt. */
const struct transform *engine_transform(const struct engine *engine);
const void *engine_params(const struct engine *engine);
const struct engine_stats *engine_stats(const struct engine *engine);
size_t engine_batch_records(const struct engine *engine);
struct lookout *engine_lookout(struct engine *engine);

/* The records that a group holds towards an incomplete one of its own. */
size_t engine_incomplete_records(const struct engine *engine, size_t group);

/* For a group whose step keeps something; NULL for any other. Valid until the next call. */
const struct store_gauges *engine_gauges(const struct engine *engine, size_t group);

/* Starts from an image of the same plan, which it empties. Before the first job. */
void engine_restore(struct engine *engine, struct image *image);

/* Jobs with an order are a stream of their own, with its own state and positions, which start from
 * the image unless that is NULL. Both block; any thread. The version must not change while one is
 * open, and one that is closed has no jobs. */
int engine_open_order(struct engine *engine, struct image *image, struct order **order,
		      struct error *error);
void engine_close_order(struct engine *engine, struct order *order);

/* A reload in two steps. Preparing blocks, runs on any thread, and takes the transform even on
 * failure; it must be compatible with the current one. Jobs submitted after adopting use it. */
int engine_prepare(struct engine *engine, struct transform *transform, struct version **version,
		   struct error *error);
/* Or the current code with a copy of these parameters. Nothing else may be adopted meanwhile. */
int engine_prepare_params(struct engine *engine, const void *params, struct version **version,
			  struct error *error);
void engine_adopt(struct engine *engine, struct version *version);

/* Lets pinned jobs use this memory, which is whole pages. Both block; any thread. */
int engine_pin(struct engine *engine, void *memory, size_t size, struct error *error);
void engine_unpin(struct engine *engine, void *memory);
