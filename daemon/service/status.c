#include "service/status.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "build_config.h"

/* A stage that is busy for less of the time than this is not what holds the stream back. */
#define SATURATED 0.7

struct load {
	const char *name;
	double busy; /* 0 to 1. */
	const char *advice;
};

static const char *const stage_advice[STAGE_COUNT] = {
	[STAGE_COPY_IN] = "copying into pinned memory; raise engine.threads",
	[STAGE_UPLOAD] = "the link to the GPU; send smaller records or add a GPU",
	[STAGE_COMPUTE] = "the transform itself",
	[STAGE_DOWNLOAD] = "the link from the GPU; return smaller results or add a GPU",
	[STAGE_COPY_OUT] = "copying out of pinned memory; raise engine.threads",
};

static json_t *count(uint64_t value)
{
	return json_integer((json_int_t)value);
}

static uint64_t sum(const uint64_t *counts, size_t length)
{
	uint64_t total = 0;
	for (size_t i = 0; i < length; i++)
		total += counts[i];
	return total;
}

uint64_t status_rejected(const struct counters *counters)
{
	return sum(counters->rejected, REJECT_REASON_COUNT);
}

uint64_t status_dropped(const struct counters *counters)
{
	return sum(counters->dropped, DROP_REASON_COUNT);
}

/* A daemon that throws everything away is never busy, and must not pass for a healthy one. */
static json_t *verdict(const char *advice, const struct counters *after,
		       const struct counters *before, const char *period)
{
	uint64_t rejected = status_rejected(after) - status_rejected(before);
	uint64_t dropped = status_dropped(after) - status_dropped(before);
	if (rejected == 0 && dropped == 0)
		return json_string(advice);
	return json_sprintf("%s; but %" PRIu64 " messages were rejected and %" PRIu64
			    " records dropped %s",
			    advice, rejected, dropped, period);
}

static void add_loads(json_t *status, const struct snapshot *now, const struct snapshot *earlier)
{
	const struct counters *after = &now->pipeline.counters;
	const struct counters *before = &earlier->pipeline.counters;
	double span = (double)MAX(now->taken_at - earlier->taken_at, 1);
	struct load loads[STAGE_COUNT + 2] = {
		{"output", (double)(after->output_wait_ns - before->output_wait_ns) / span,
		 "a slow or absent consumer"},
		{"loop", (double)(after->loop_busy_ns - before->loop_busy_ns) / span,
		 "the number of messages; put more records in each"},
	};
	size_t load_count = 2;
	for (int i = 0; i < STAGE_COUNT; i++) {
		double spent = (double)(now->engine.stage_ns[i] - earlier->engine.stage_ns[i]);
		if (now->engine.stage_width[i] > 0)
			loads[load_count++] = (struct load){
				engine_stage_name(i),
				spent / span / (double)now->engine.stage_width[i], stage_advice[i]};
	}

	struct load worst = {"input", SATURATED,
			     "the producers or their sockets; the daemon keeps up"};
	bool idle = after->messages_in == before->messages_in && now->pipeline.held_messages == 0;
	if (idle)
		worst = (struct load){"none", 1, "idle"};
	json_t *busy = json_object();
	for (size_t i = 0; i < load_count; i++) {
		json_object_set_new(busy, loads[i].name, json_real(MIN(loads[i].busy, 1)));
		if (MIN(loads[i].busy, 1) > worst.busy)
			worst = loads[i];
	}
	json_object_set_new(status, "busy", busy);
	json_t *text = idle ? verdict(worst.advice, after, &(struct counters){0}, "since the start")
			    : verdict(worst.advice, after, before, "in the last second");
	json_object_set_new(status, "bottleneck",
			    json_pack("{ss so}", "stage", worst.name, "text", text));
}

/* The upper bound of the bucket that holds it; null without messages, or past the last bound. */
static json_t *percentile(const struct counters *after, const struct counters *before, double share)
{
	double rank = share * (double)(after->messages_out - before->messages_out);
	uint64_t seen = 0;
	for (size_t i = 0; rank > 0 && i + 1 < LATENCY_BUCKETS; i++) {
		seen += after->latency[i] - before->latency[i];
		if ((double)seen >= rank)
			return json_real(clock_seconds(counters_latency_bound(i)));
	}
	return json_null();
}

static void add_rates(json_t *status, const struct snapshot *now, const struct snapshot *earlier)
{
	const struct counters *after = &now->pipeline.counters;
	const struct counters *before = &earlier->pipeline.counters;
	double span = clock_seconds(MAX(now->taken_at - earlier->taken_at, 1));
	double records_in = (double)(after->records_in - before->records_in) / span;
	double records_out = (double)(after->records_out - before->records_out) / span;
	json_object_set_new(
		status, "per_second",
		json_pack("{sf sf sf sf sf sf}", "records_in", records_in, "records_out",
			  records_out, "bytes_in", records_in * (double)now->in_size, "bytes_out",
			  records_out * (double)now->out_size, "messages_in",
			  (double)(after->messages_in - before->messages_in) / span, "batches",
			  (double)(now->engine.batches - earlier->engine.batches) / span));
	json_object_set_new(status, "latency_seconds",
			    json_pack("{so so}", "p50", percentile(after, before, 0.5), "p99",
				      percentile(after, before, 0.99)));
}

static json_t *totals(const struct counters *counters)
{
	json_t *dropped = json_object();
	for (int i = 0; i < DROP_REASON_COUNT; i++)
		json_object_set_new(dropped, counters_drop_name(i), count(counters->dropped[i]));
	json_t *rejected = json_object();
	for (int i = 0; i < REJECT_REASON_COUNT; i++)
		json_object_set_new(rejected, counters_reject_name(i),
				    count(counters->rejected[i]));
	return json_pack("{so so so so so so so so}", "records_in", count(counters->records_in),
			 "records_out", count(counters->records_out), "records_filtered",
			 count(counters->records_filtered), "records_dropped", dropped,
			 "records_stranded", count(counters->records_stranded), "messages_in",
			 count(counters->messages_in), "messages_out",
			 count(counters->messages_out), "messages_rejected", rejected);
}

static json_t *queues(const struct snapshot *now)
{
	const struct pipeline_state *pipeline = &now->pipeline;
	return json_pack("{so so so so so so ss?}", "held_messages", count(pipeline->held_messages),
			 "held_records", count(pipeline->held_records), "held_bytes",
			 count(pipeline->held_bytes), "batches_in_flight",
			 count(now->engine.batches_in_flight), "unsent_records",
			 count(pipeline->unsent.records), "unsent_bytes",
			 count(pipeline->unsent.bytes), "waiting_for", pipeline->awaiting);
}

static json_t *verified(const struct verifier_stats *stats)
{
	return json_pack("{so so so}", "records", count(stats->records), "mismatches",
			 count(stats->mismatches), "latest",
			 json_text(stats->mismatches > 0 ? stats->latest : NULL));
}

json_t *status_create(const struct snapshot *now, const struct snapshot *earlier)
{
	json_t *status = json_pack(
		"{ss si sf ss ss? so ss so so}", "version", STRUCTPIPE_VERSION, "pid",
		(int)getpid(), "uptime_seconds", clock_seconds(now->taken_at - now->started_at),
		"state", now->draining ? "draining" : "running", "unhealthy", now->sickness,
		"transform", json_text(now->transform), "backend", now->engine.backend,
		"backend_detail", json_text(now->engine.description), "fallback",
		json_text(now->engine.fallback));
	json_object_set_new(status, "producers", count(now->pipeline.producers));
	json_object_set_new(status, "consumers", count(now->pipeline.consumers));
	json_object_set_new(status, "reloads", count(now->reloads));
	json_object_set_new(status, "reloads_refused", count(now->failed_reloads));
	json_object_set_new(status, "log_entries_lost", count(log_lost_entries()));
	json_object_set_new(status, "verified", verified(&now->engine.verified));
	json_object_set_new(status, "totals", totals(&now->pipeline.counters));
	json_object_set_new(status, "queues", queues(now));
	add_rates(status, now, earlier);
	add_loads(status, now, earlier);
	return status;
}
