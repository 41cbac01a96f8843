#include "flow/counters.h"

#include "base/clock.h"

static uint64_t sum(const uint64_t *counts, size_t length)
{
	uint64_t total = 0;
	for (size_t i = 0; i < length; i++)
		total += counts[i];
	return total;
}

uint64_t counters_rejected(const struct input_counters *counters)
{
	return sum(counters->rejected, REJECT_REASON_COUNT);
}

uint64_t counters_dropped(const struct output_counters *counters)
{
	return sum(counters->dropped, DROP_REASON_COUNT);
}

const char *counters_drop_name(enum drop_reason reason)
{
	static const char *const names[DROP_REASON_COUNT] = {
		[DROP_NO_CONSUMER] = "no_consumer",
		[DROP_CONSUMER_FULL] = "consumer_full",
		[DROP_UNWANTED_TOPIC] = "unwanted_topic",
		[DROP_CLIENT_GONE] = "client_gone",
		[DROP_CLIENT_STALLED] = "client_stalled",
		[DROP_TRANSFORM_FAULT] = "transform_fault",
		[DROP_TRANSFORM_TIMEOUT] = "transform_timeout",
		[DROP_GPU_FAULT] = "gpu_fault",
		[DROP_INCOMPLETE_GROUP] = "incomplete_group",
		[DROP_LATE] = "late",
		[DROP_BAD_TIME] = "bad_time",
		[DROP_TOO_MANY_KEYS] = "too_many_keys",
	};
	return names[reason];
}

const char *counters_reject_name(enum reject_reason reason)
{
	static const char *const names[REJECT_REASON_COUNT] = {
		[REJECT_PARTIAL_RECORD] = "partial_record",
		[REJECT_TOO_LARGE] = "too_large",
		[REJECT_TOO_MANY_FRAMES] = "too_many_frames",
		[REJECT_BAD_PARAMS] = "bad_params",
		[REJECT_BAD_FRAME] = "bad_frame",
		[REJECT_LAYOUT_MISMATCH] = "layout_mismatch",
		[REJECT_BAD_REFERENCE] = "bad_reference",
		[REJECT_STALE_TOKEN] = "stale_token",
		[REJECT_OUT_OF_MEMORY] = "out_of_memory",
		[REJECT_TRANSFORM_FAULT] = "transform_fault",
		[REJECT_TRANSFORM_TIMEOUT] = "transform_timeout",
		[REJECT_GPU_FAULT] = "gpu_fault",
	};
	return names[reason];
}

uint64_t counters_latency_bound(size_t bucket)
{
	static const uint32_t microseconds[LATENCY_BUCKETS - 1] = {
		10,     20,      50,      100,     200,      500,      1000,
		2000,   5000,    10000,   20000,   50000,    100000,   200000,
		500000, 1000000, 2000000, 5000000, 10000000, 20000000, 50000000,
	};
	return bucket < LATENCY_BUCKETS - 1 ? microseconds[bucket] * NS_PER_US : UINT64_MAX;
}

void counters_note_latency(struct output_counters *counters, uint64_t ns)
{
	size_t bucket = 0;
	while (ns > counters_latency_bound(bucket))
		bucket++;
	counters->latency[bucket]++;
	counters->latency_sum_ns += ns;
}
