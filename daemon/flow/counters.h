/* What the daemon counts. docs/operating.md describes each. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Why records that were accepted did not go out. */
enum drop_reason {
	DROP_NO_CONSUMER,
	DROP_CONSUMER_FULL,
	DROP_UNWANTED_TOPIC,
	DROP_CLIENT_GONE,
	DROP_CLIENT_STALLED,
	DROP_TRANSFORM_FAULT,
	DROP_TRANSFORM_TIMEOUT,
	DROP_GPU_FAULT,
	DROP_INCOMPLETE_GROUP,
	DROP_LATE,
	DROP_BAD_TIME,
	DROP_TOO_MANY_KEYS,
	DROP_REASON_COUNT,
};

enum reject_reason {
	REJECT_PARTIAL_RECORD,
	REJECT_TOO_LARGE,
	REJECT_TOO_MANY_FRAMES,
	REJECT_BAD_PARAMS,
	REJECT_BAD_FRAME,
	REJECT_LAYOUT_MISMATCH,
	REJECT_BAD_REFERENCE,
	REJECT_STALE_TOKEN,
	REJECT_OUT_OF_MEMORY,
	REJECT_TRANSFORM_FAULT,
	REJECT_TRANSFORM_TIMEOUT,
	REJECT_GPU_FAULT,
	REJECT_REASON_COUNT,
};

#define LATENCY_BUCKETS 22

struct input_counters {
	uint64_t messages, records;
	uint64_t rejected[REJECT_REASON_COUNT]; /* Messages. */
};

/* Every record that came in is out, filtered, dropped or still held. */
struct output_counters {
	uint64_t messages, records;
	uint64_t records_filtered;
	uint64_t dropped[DROP_REASON_COUNT]; /* Records. */
	uint64_t wait_ns;
	/* From reading a message to queueing its result. Not cumulative. */
	uint64_t latency[LATENCY_BUCKETS];
	uint64_t latency_sum_ns;
};

uint64_t counters_rejected(const struct input_counters *counters);
uint64_t counters_dropped(const struct output_counters *counters);

const char *counters_drop_name(enum drop_reason reason);
const char *counters_reject_name(enum reject_reason reason);

/* A bucket's upper bound; UINT64_MAX for the last. */
uint64_t counters_latency_bound(size_t bucket);
void counters_note_latency(struct output_counters *counters, uint64_t ns);
