/* Carries records from a reader through an engine to a recorder, all three at once, in a ring of
 * chunks. Reading and writing each have a thread; the calls here belong to the runner's. */
#pragma once

#include "engine/runner.h"
#include "io/file/reader.h"
#include "io/file/recorder.h"

struct conveyor;

struct conveyor_totals {
	uint64_t records, results;
};

struct conveyor_config {
	struct reader *reader;
	atomic_bool *cancel; /* The one in the reader's options. */
	struct recorder *recorder;
	const struct transform *transform;
	size_t batch_records;
	/* Runs after each chunk has been transformed. */
	void (*on_progress)(void *context, struct conveyor_totals totals);
	void *context;
};

/* Starts reading. */
int conveyor_create(const struct conveyor_config *config, struct conveyor **created,
		    struct error *error);
void conveyor_destroy(struct conveyor *conveyor);

/* What the first chunk took. */
struct conveyor_trial {
	size_t records;
	double share; /* Of the input; negative for a pipe. */
	uint64_t read_ns, transform_ns;
};

/* Before conveyor_run: transforms the first chunk. The results are kept if the same runner does
 * the rest. */
struct conveyor_trial conveyor_try(struct conveyor *conveyor, struct runner *runner);

/* Returns when everything has been written, or on the first failure. Call it once. */
int conveyor_run(struct conveyor *conveyor, struct runner *runner, struct conveyor_totals *totals,
		 struct error *error);
