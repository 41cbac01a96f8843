/* What to measure, and what came of it. */
#pragma once

#include "workload.h"

enum memory_kind {
	MEMORY_RESIDENT,
	MEMORY_PINNED,
	MEMORY_COUNT
};

enum variant_kind {
	VARIANT_COPY,
	VARIANT_STRUCTPIPE,
	VARIANT_NAIVE,
	VARIANT_LDG,
	VARIANT_SHUFFLE,
	VARIANT_CUB,
	VARIANT_SOA,
	VARIANT_SOA_TRANSPOSED,
	VARIANT_MEMCPY2D,
	VARIANT_COUNT
};

enum outcome {
	OUTCOME_UNSELECTED,
	OUTCOME_PENDING,
	OUTCOME_MEASURED,
	OUTCOME_IMPOSSIBLE,
	OUTCOME_FAILED,
};

struct result {
	enum outcome outcome;
	char reason[320]; /* Why it is impossible, or how it failed. */
	size_t records;   /* In each timed run. */
	unsigned runs;
	double median_s, fastest_s, slowest_s;
};

/* Holds no pointer to the heap, since it is shared between processes. */
struct bench_plan {
	int device;
	size_t bytes[MEMORY_COUNT]; /* Of input or of output, whichever is larger. */
	char card[256];
	int sm, runtime_version;
	struct result results[WORKLOAD_COUNT][MEMORY_COUNT][VARIANT_COUNT];
	struct result *running; /* The one to blame if the process dies. */
};

const char *memory_name(enum memory_kind memory);

bool plan_workload_pending(const struct bench_plan *plan, size_t workload);
bool plan_memory_pending(const struct bench_plan *plan, enum memory_kind memory);

/* How many records of a workload fit in a kind of memory. */
size_t plan_records(const struct bench_plan *plan, const struct workload *workload,
		    enum memory_kind memory);

void result_fail(struct result *result, const char *reason);
