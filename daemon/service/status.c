#include "service/status.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/writer.h"
#include "build_config.h"
#include "flow/step_log.h"
#include "io/cluster/roster.h"
#include "layout/record.h"

/* A stage that is busy for less of the time than this is not what holds the stream back. */
#define SATURATED 0.7
#define PARAMS_TEXT (8 * KIB)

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

static const char *const slow_outputs[] = {
	[TRANSPORT_SOCKET] = "a slow or absent consumer",
	[TRANSPORT_FILE] = "a slow or full disk",
	[TRANSPORT_NATS] = "slow or absent servers",
};

static json_t *count(uint64_t value)
{
	return json_integer((json_int_t)value);
}

static uint64_t all_dropped(const struct flow_state *flow)
{
	uint64_t total = 0;
	for (size_t i = 0; i < flow->output_count; i++)
		total += counters_dropped(&flow->outputs[i].counters);
	return total;
}

/* A daemon that throws everything away is never busy, and must not pass for a healthy one. */
static json_t *verdict(const char *advice, const struct flow_state *after,
		       const struct flow_state *before, const char *period)
{
	uint64_t rejected =
		counters_rejected(&after->counters) - counters_rejected(&before->counters);
	uint64_t dropped = all_dropped(after) - all_dropped(before);
	const struct datagram_counts *now = &after->input.datagrams,
				     *then = &before->input.datagrams;
	uint64_t lost = now->lost + now->dropped - then->lost - then->dropped;
	if (lost > 0)
		return json_sprintf("%s; but %" PRIu64 " datagrams were lost %s", advice, lost,
				    period);
	if (rejected == 0 && dropped == 0)
		return json_string(advice);
	return json_sprintf("%s; but %" PRIu64 " messages were rejected and %" PRIu64
			    " records dropped %s",
			    advice, rejected, dropped, period);
}

static void add_loads(json_t *status, const struct snapshot *now, const struct snapshot *earlier)
{
	const struct flow_state *after = &now->flow;
	const struct flow_state *before = &earlier->flow;
	double span = (double)MAX(now->taken_at - earlier->taken_at, 1);
	uint64_t waited = 0;
	const char *awaited = slow_outputs[TRANSPORT_SOCKET];
	for (size_t i = 0; i < after->output_count; i++) {
		uint64_t ns =
			after->outputs[i].counters.wait_ns - before->outputs[i].counters.wait_ns;
		if (ns > waited)
			awaited = slow_outputs[after->outputs[i].settings->transport];
		waited = MAX(waited, ns);
	}
	struct load loads[STAGE_COUNT + 2] = {
		{"output", (double)waited / span, awaited},
		{"loop", (double)(after->busy_ns - before->busy_ns) / span,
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
	bool idle =
		after->counters.messages == before->counters.messages && after->held_messages == 0;
	if (idle)
		worst = (struct load){"none", 1, "idle"};
	/* Its buffer may still have room, so that nothing waits for it yet. */
	for (size_t i = 0; i < after->output_count; i++) {
		if (after->outputs[i].own.failure != NULL)
			worst = (struct load){"output", 1,
					      after->outputs[i].settings->transport ==
							      TRANSPORT_FILE
						      ? "a file that cannot be written"
						      : "absent servers"};
	}
	json_t *busy = json_object();
	for (size_t i = 0; i < load_count; i++) {
		json_object_set_new(busy, loads[i].name, json_real(MIN(loads[i].busy, 1)));
		if (MIN(loads[i].busy, 1) > worst.busy)
			worst = loads[i];
	}
	json_object_set_new(status, "busy", busy);
	json_t *text =
		idle ? verdict(worst.advice, after, &(struct flow_state){0}, "since the start")
		     : verdict(worst.advice, after, before, "in the last second");
	json_object_set_new(status, "bottleneck",
			    json_pack("{ss so}", "stage", worst.name, "text", text));
}

/* The upper bound of the bucket that holds it; null without messages, or past the last bound. */
static json_t *percentile(const struct output_counters *after, const struct output_counters *before,
			  double share)
{
	double rank = share * (double)(after->messages - before->messages);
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
	const struct output_counters *after = &now->flow.outputs[0].counters;
	const struct output_counters *before = &earlier->flow.outputs[0].counters;
	uint64_t messages_in = now->flow.counters.messages - earlier->flow.counters.messages;
	double span = clock_seconds(MAX(now->taken_at - earlier->taken_at, 1));
	double records_in =
		(double)(now->flow.counters.records - earlier->flow.counters.records) / span;
	double records_out = (double)(after->records - before->records) / span;
	json_object_set_new(
		status, "per_second",
		json_pack("{sf sf sf sf sf sf}", "records_in", records_in, "records_out",
			  records_out, "bytes_in", records_in * (double)now->in_size, "bytes_out",
			  records_out * (double)now->out_size, "messages_in",
			  (double)messages_in / span, "batches",
			  (double)(now->engine.batches - earlier->engine.batches) / span));
	json_object_set_new(status, "latency_seconds",
			    json_pack("{so so}", "p50", percentile(after, before, 0.5), "p99",
				      percentile(after, before, 0.99)));
}

static json_t *output_totals(const struct flow_output_state *output)
{
	const struct output_counters *counters = &output->counters;
	json_t *dropped = json_object();
	for (int i = 0; i < DROP_REASON_COUNT; i++)
		json_object_set_new(dropped, counters_drop_name(i), count(counters->dropped[i]));
	return json_pack("{so so so so so so}", "records_out", count(counters->records),
			 "records_suppressed", count(output->own.records_suppressed),
			 "records_filtered", count(counters->records_filtered), "records_dropped",
			 dropped, "records_stranded", count(output->own.records_stranded),
			 "messages_out", count(counters->messages));
}

static json_t *output_queues(const struct flow_output_state *output)
{
	return json_pack("{so so so ss?}", "held_records", count(output->held_records),
			 "unsent_records", count(output->own.unsent.records), "unsent_bytes",
			 count(output->own.unsent.bytes), "waiting_for", output->awaiting);
}

static json_t *totals(const struct flow_state *flow)
{
	json_t *rejected = json_object();
	for (int i = 0; i < REJECT_REASON_COUNT; i++)
		json_object_set_new(rejected, counters_reject_name(i),
				    count(flow->counters.rejected[i]));
	json_t *all =
		json_pack("{so so so}", "records_in", count(flow->counters.records), "messages_in",
			  count(flow->counters.messages), "messages_rejected", rejected);
	const struct datagram_counts *datagrams = &flow->input.datagrams;
	json_object_update_new(all, json_pack("{so so so so so so}", "datagrams_received",
					      count(datagrams->received), "datagrams_dropped",
					      count(datagrams->dropped), "datagrams_lost",
					      count(datagrams->lost), "records_missing",
					      count(flow->sequence.missing), "records_out_of_order",
					      count(flow->sequence.out_of_order),
					      "sequence_restarts", count(flow->sequence.restarts)));
	json_object_update_new(all, output_totals(&flow->outputs[0]));
	return all;
}

static json_t *queues(const struct snapshot *now)
{
	json_t *all = json_pack("{so so so}", "held_messages", count(now->flow.held_messages),
				"held_bytes", count(now->flow.held_bytes), "batches_in_flight",
				count(now->engine.batches_in_flight));
	json_object_update_new(all, output_queues(&now->flow.outputs[0]));
	return all;
}

static json_t *outputs(const struct flow_state *flow)
{
	json_t *all = json_object();
	for (size_t i = 0; i < flow->output_count; i++) {
		const struct flow_output_state *output = &flow->outputs[i];
		json_t *each = json_pack("{so so}", "consumers", count(output->own.peers.connected),
					 "failure", json_text(output->own.failure));
		json_object_update_new(each, output_totals(output));
		json_object_update_new(each, output_queues(output));
		json_object_set_new(all, output->name, each);
	}
	return all;
}

static void add_keeping(json_t *status, const struct step_snapshot *step)
{
	json_t *dropped = json_object();
	for (int drop = 0; drop < STEP_DROP_COUNT; drop++)
		json_object_set_new(dropped, counters_drop_name(step_log_reason(drop)),
				    count(step->totals.dropped[drop]));
	json_object_set_new(status, "records_dropped", dropped);
	json_object_set_new(status, "wild_times", count(step->totals.wild_times));
	if (step->has_keys) {
		json_object_set_new(status, "keys", count(step->keys));
		json_object_set_new(status, "max_keys", count(step->max_keys));
	}
	if (step->has_windows)
		json_object_set_new(status, "open_windows", count(step->open_windows));
	if (step->has_watermark)
		json_object_set_new(status, "watermark",
				    step->time_is_float
					    ? json_real((double)step->watermark)
					    : json_integer((json_int_t)step->watermark));
}

static json_t *steps(const struct snapshot *now)
{
	json_t *all = json_object();
	for (const struct step_snapshot *step = now->steps; step < now->steps + now->step_count;
	     step++) {
		json_t *each = json_pack(
			"{so so so so sf ss?}", "records_in", count(step->totals.records_in),
			"records_out", count(step->totals.records_out), "records_filtered",
			count(step->totals.records_filtered), "held_records",
			count(step->held_records), "seconds", clock_seconds(step->totals.ns),
			"on_cpu", step->cpu_reason);
		if (step->keeps)
			add_keeping(each, step);
		json_object_set_new(all, step->name, each);
	}
	return all;
}

static json_t *verified(const struct verifier_stats *stats)
{
	return json_pack("{so so so}", "records", count(stats->records), "mismatches",
			 count(stats->mismatches), "latest",
			 json_text(stats->mismatches > 0 ? stats->latest : NULL));
}

static json_t *state_file(const struct saver_totals *saver)
{
	if (!saver->enabled)
		return json_null();
	return json_pack("{so so sf so}", "saves", count(saver->saves), "saves_failed",
			 count(saver->failures), "age_seconds", clock_seconds(saver->age),
			 "failure", json_text(saver->failure));
}

static json_t *group(const struct roster *roster)
{
	if (roster == NULL)
		return json_null();
	json_t *members = json_array(), *partitions = json_array();
	for (const struct member *member = roster->members;
	     member < roster->members + roster->count; member++)
		json_array_append_new(members,
				      json_pack("{ss sb ss?}", "name", member->name, "leaving",
						member->is_leaving, "differs_in",
						roster_difference(roster, member)));
	for (unsigned k = 0; k < roster->partitions; k++) {
		const struct member *holder = roster_holder(roster, k);
		const struct holding *own = holder != NULL ? &holder->holdings[k] : NULL;
		json_array_append_new(
			partitions, own == NULL || own->epoch == 0
					    ? json_pack("{sn}", "owner")
					    : json_pack("{ss so sf}", "owner", holder->name, "lag",
							count(own->lag), "checkpoint_age_seconds",
							round((double)own->age / NS_PER_MS) / 1e3));
	}
	return json_pack("{ss ss so so}", "name", roster->group, "member", roster->members->name,
			 "members", members, "partitions", partitions);
}

/* As text, with long arrays abbreviated, and no more of them than leaves room in a reply. */
static void add_params(json_t *all, const struct layout_field *parent, const void *params,
		       size_t *room)
{
	for (size_t i = 0; i<parent->type->field_count && * room> 0; i++) {
		struct layout_field member = layout_member(parent, i);
		if (member.name == NULL) {
			add_params(all, &member, params, room);
			continue;
		}
		struct writer writer;
		layout_print_value(&member, params, writer_open(&writer));
		char *text = writer_close(&writer);
		*room -= MIN(*room, strlen(member.name) + strlen(text));
		json_object_set_new(all, member.name, json_text(*room > 0 ? text : "..."));
		free(text);
	}
}

static json_t *params(const struct snapshot *now)
{
	json_t *all = json_object();
	if (now->params_layout != NULL) {
		struct layout_field whole = layout_whole(now->params_layout);
		add_params(all, &whole, now->params, &(size_t){PARAMS_TEXT});
	}
	return all;
}

json_t *status_create(const struct snapshot *now, const struct snapshot *earlier)
{
	json_t *status = json_pack(
		"{ss si sf ss so so ss so so}", "version", STRUCTPIPE_VERSION, "pid", (int)getpid(),
		"uptime_seconds", clock_seconds(now->taken_at - now->started_at), "state",
		now->draining ? "draining" : "running", "unhealthy", json_text(now->sickness),
		"transform", json_text(now->transform), "backend", now->engine.backend,
		"backend_detail", json_text(now->engine.description), "fallback",
		json_text(now->engine.fallback));
	json_object_set_new(status, "producers", count(now->flow.input.peers.connected));
	json_object_set_new(status, "consumers", count(now->flow.outputs[0].own.peers.connected));
	json_object_set_new(status, "reloads", count(now->reloads));
	json_object_set_new(status, "reloads_refused", count(now->failed_reloads));
	json_object_set_new(status, "log_entries_lost", count(log_lost_entries()));
	json_object_set_new(status, "verified", verified(&now->engine.verified));
	json_object_set_new(status, "params", params(now));
	json_object_set_new(status, "totals", totals(&now->flow));
	json_object_set_new(status, "queues", queues(now));
	json_object_set_new(status, "outputs", outputs(&now->flow));
	json_object_set_new(status, "steps", steps(now));
	json_object_set_new(status, "state_file", state_file(&now->saver));
	json_object_set_new(status, "group", group(now->flow.input.roster));
	add_rates(status, now, earlier);
	add_loads(status, now, earlier);
	return status;
}
