#include "service/metrics.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "build_config.h"
#include "flow/step_log.h"
#include "io/cluster/roster.h"

static void header(FILE *out, const char *name, const char *help)
{
	const char *suffix = strrchr(name, '_');
	const char *type = suffix != NULL && strcmp(suffix, "_total") == 0 ? "counter" : "gauge";
	fprintf(out, "# HELP structpipe_%s %s\n# TYPE structpipe_%s %s\n", name, help, name, type);
}

static void plain(FILE *out, const char *name, uint64_t value, const char *help)
{
	header(out, name, help);
	fprintf(out, "structpipe_%s %" PRIu64 "\n", name, value);
}

static void seconds(FILE *out, const char *name, uint64_t ns, const char *help)
{
	header(out, name, help);
	fprintf(out, "structpipe_%s %.6f\n", name, clock_seconds(ns));
}

static void labelled(FILE *out, const char *name, const char *label, const char *which,
		     uint64_t value)
{
	fprintf(out, "structpipe_%s{%s=\"%s\"} %" PRIu64 "\n", name, label, which, value);
}

static void write_accounting(FILE *out, const struct flow_state *flow)
{
	const struct output_counters *counters = &flow->outputs[0].counters;
	plain(out, "records_in_total", flow->counters.records, "Records accepted.");
	plain(out, "records_out_total", counters->records, "Results queued for a consumer.");
	plain(out, "records_filtered_total", counters->records_filtered,
	      "Records that the transform filtered out.");
	header(out, "records_dropped_total", "Records accepted and not queued for any consumer.");
	for (int i = 0; i < DROP_REASON_COUNT; i++)
		labelled(out, "records_dropped_total", "reason", counters_drop_name(i),
			 counters->dropped[i]);
	plain(out, "records_stranded_total", flow->outputs[0].own.records_stranded,
	      "Results that were still queued when a consumer left.");
	plain(out, "messages_in_total", flow->counters.messages, "Messages read.");
	plain(out, "messages_out_total", counters->messages, "Messages of results queued.");
	header(out, "messages_rejected_total", "Messages rejected whole.");
	for (int i = 0; i < REJECT_REASON_COUNT; i++)
		labelled(out, "messages_rejected_total", "reason", counters_reject_name(i),
			 flow->counters.rejected[i]);
}

static void write_losses(FILE *out, const struct flow_state *flow)
{
	const struct datagram_counts *datagrams = &flow->input.datagrams;
	plain(out, "datagrams_received_total", datagrams->received,
	      "Datagrams taken from the kernel.");
	plain(out, "datagrams_dropped_total", datagrams->dropped,
	      "Those of them that there was no room for.");
	plain(out, "datagrams_lost_total", datagrams->lost, "Datagrams that the kernel dropped.");
	plain(out, "records_missing_total", flow->sequence.missing,
	      "Numbers of input.sequence that did not come.");
	plain(out, "records_out_of_order_total", flow->sequence.out_of_order,
	      "Records that came after one with a later number.");
	plain(out, "sequence_restarts_total", flow->sequence.restarts,
	      "Jumps of input.sequence that were taken for a restart.");
}

static void write_outputs(FILE *out, const struct flow_state *flow)
{
	static const char *const metrics[][2] = {
		{"output_records_total", "Records that each output took."},
		{"output_messages_total", "Messages that they made."},
		{"output_records_filtered_total", "Records filtered out before each output."},
		{"output_records_stranded_total", "Records still queued when a consumer left."},
		{"output_held_records", "Records read and not yet taken."},
		{"output_unsent_bytes", "Bytes taken and not yet written."},
		{"output_consumers", "Open connections."},
		{"output_blocked", "1 while waiting for a consumer or the disk."},
		{"output_records_suppressed_total", "Records taken that a replay had made again."},
	};
	for (size_t k = 0; k < ARRAY_LENGTH(metrics); k++) {
		header(out, metrics[k][0], metrics[k][1]);
		for (size_t i = 0; i < flow->output_count; i++) {
			const struct flow_output_state *each = &flow->outputs[i];
			const uint64_t values[ARRAY_LENGTH(metrics)] = {
				each->counters.records,
				each->counters.messages,
				each->counters.records_filtered,
				each->own.records_stranded,
				each->held_records,
				each->own.unsent.bytes,
				each->own.peers.connected,
				each->awaiting != NULL,
				each->own.records_suppressed,
			};
			labelled(out, metrics[k][0], "output", each->name, values[k]);
		}
	}
	header(out, "output_records_dropped_total",
	       "Records accepted that an output did not take.");
	for (size_t i = 0; i < flow->output_count; i++) {
		for (int k = 0; k < DROP_REASON_COUNT; k++)
			fprintf(out,
				"structpipe_output_records_dropped_total{output=\"%s\",reason=\"%"
				"s\"} %" PRIu64 "\n",
				flow->outputs[i].name, counters_drop_name(k),
				flow->outputs[i].counters.dropped[k]);
	}
}

static void by_reason(FILE *out, const char *name, const struct step_snapshot *step,
		      const char *reason, uint64_t value)
{
	fprintf(out, "structpipe_%s{step=\"%s\",reason=\"%s\"} %" PRIu64 "\n", name, step->name,
		reason, value);
}

static void write_steps(FILE *out, const struct snapshot *snapshot)
{
	static const char *const metrics[][2] = {
		{"step_records_in_total", "Whole records that reached each step or fused group."},
		{"step_records_out_total", "Its results."},
		{"step_records_filtered_total", "Its calls whose results were filtered out."},
		{"step_held_records", "Records that it holds towards an incomplete one."},
	};
	const struct step_snapshot *end = snapshot->steps + snapshot->step_count;
	for (size_t k = 0; k < ARRAY_LENGTH(metrics); k++) {
		header(out, metrics[k][0], metrics[k][1]);
		for (const struct step_snapshot *step = snapshot->steps; step < end; step++) {
			const uint64_t values[ARRAY_LENGTH(metrics)] = {
				step->totals.records_in,
				step->totals.records_out,
				step->totals.records_filtered,
				step->held_records,
			};
			labelled(out, metrics[k][0], "step", step->name, values[k]);
		}
	}
	header(out, "step_seconds_total", "Time in it, summed over threads and streams.");
	for (const struct step_snapshot *step = snapshot->steps; step < end; step++)
		fprintf(out, "structpipe_step_seconds_total{step=\"%s\"} %.6f\n", step->name,
			clock_seconds(step->totals.ns));
	header(out, "step_on_cpu", "1 for a step that runs on the CPU, with the reason.");
	for (const struct step_snapshot *step = snapshot->steps; step < end; step++) {
		if (step->cpu_reason != NULL)
			by_reason(out, "step_on_cpu", step, step->cpu_reason, 1);
	}
}

static void write_keeping(FILE *out, const struct snapshot *snapshot)
{
	static const char *const metrics[][2] = {
		{"step_keys", "Keys in use, summed over the open windows."},
		{"step_max_keys", "The limit on them, for each window or slide."},
		{"step_open_windows", "Windows, or slides, that have records and have not closed."},
		{"step_watermark",
		 "The largest time so far less the lateness, in the field's units."},
		{"step_wild_times_total", "Times that were not allowed to move the watermark."},
	};
	const struct step_snapshot *end = snapshot->steps + snapshot->step_count;
	for (size_t k = 0; k < ARRAY_LENGTH(metrics); k++) {
		header(out, metrics[k][0], metrics[k][1]);
		for (const struct step_snapshot *step = snapshot->steps; step < end; step++) {
			const struct {
				bool applies;
				long double value;
			} values[ARRAY_LENGTH(metrics)] = {
				{step->has_keys, step->keys},
				{step->has_keys, step->max_keys},
				{step->has_windows, step->open_windows},
				{step->has_watermark, step->watermark},
				{step->keeps, step->totals.wild_times},
			};
			if (values[k].applies)
				fprintf(out, "structpipe_%s{step=\"%s\"} %.19Lg\n", metrics[k][0],
					step->name, values[k].value);
		}
	}
	header(out, "step_records_dropped_total", "Records that reached a step and got no call.");
	for (const struct step_snapshot *step = snapshot->steps; step < end; step++) {
		for (int drop = 0; step->keeps && drop < STEP_DROP_COUNT; drop++)
			by_reason(out, "step_records_dropped_total", step,
				  counters_drop_name(step_log_reason(drop)),
				  step->totals.dropped[drop]);
	}
}

static void write_times(FILE *out, const struct snapshot *snapshot)
{
	const struct output_counters *counters = &snapshot->flow.outputs[0].counters;
	plain(out, "batches_total", snapshot->engine.batches, "Batches run.");
	header(out, "stage_seconds_total", "Time in each stage, summed over threads and streams.");
	for (int i = 0; i < STAGE_COUNT; i++)
		fprintf(out, "structpipe_stage_seconds_total{stage=\"%s\"} %.6f\n",
			engine_stage_name(i), clock_seconds(snapshot->engine.stage_ns[i]));
	seconds(out, "loop_busy_seconds_total", snapshot->flow.busy_ns,
		"Time the loop spent reading and sending messages.");
	seconds(out, "output_wait_seconds_total", counters->wait_ns,
		"Time results waited for a slow or absent consumer.");

	fputs("# HELP structpipe_latency_seconds From reading a message to queueing its result.\n"
	      "# TYPE structpipe_latency_seconds histogram\n",
	      out);
	uint64_t total = 0;
	for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
		char bound[32] = "+Inf";
		if (i + 1 < LATENCY_BUCKETS)
			snprintf(bound, sizeof(bound), "%g",
				 clock_seconds(counters_latency_bound(i)));
		total += counters->latency[i];
		labelled(out, "latency_seconds_bucket", "le", bound, total);
	}
	fprintf(out, "structpipe_latency_seconds_sum %.6f\n",
		clock_seconds(counters->latency_sum_ns));
	fprintf(out, "structpipe_latency_seconds_count %" PRIu64 "\n", total);
}

static void write_state(FILE *out, const struct snapshot *snapshot)
{
	const struct flow_state *flow = &snapshot->flow;
	const struct flow_output_state *output = &flow->outputs[0];
	struct peer_counts peers = flow->input.peers;
	for (size_t i = 0; i < flow->output_count; i++) {
		peers.refused += flow->outputs[i].own.peers.refused;
		peers.dropped += flow->outputs[i].own.peers.dropped;
	}
	plain(out, "held_records", output->held_records, "Records read and not yet sent on.");
	plain(out, "held_bytes", flow->held_bytes, "Memory that they take; see engine.buffer.");
	plain(out, "unsent_bytes", output->own.unsent.bytes, "Results in the output's queues.");
	plain(out, "staging_bytes", snapshot->engine.buffer_bytes + flow->input.pinned_bytes,
	      "Pinned memory for batches and for arriving messages.");
	plain(out, "shared_memory_regions", snapshot->shared_memory.count, "Regions attached.");
	plain(out, "shared_memory_bytes", snapshot->shared_memory.bytes, "Their total size.");
	plain(out, "output_waiting", output->awaiting != NULL, "1 while waiting for a consumer.");
	header(out, "peers", "Open connections.");
	labelled(out, "peers", "side", "input", flow->input.peers.connected);
	labelled(out, "peers", "side", "output", output->own.peers.connected);
	plain(out, "peers_refused_total", peers.refused, "Connections turned away.");
	plain(out, "peers_dropped_total", peers.dropped,
	      "Connections that the daemon closed after their handshake.");
	header(out, "reloads_total", "Reloads tried.");
	labelled(out, "reloads_total", "result", "ok", snapshot->reloads);
	labelled(out, "reloads_total", "result", "refused", snapshot->failed_reloads);
	plain(out, "verified_records_total", snapshot->engine.verified.records,
	      "Results of the GPU that the CPU recomputed; see engine.verify.");
	plain(out, "verify_mismatches_total", snapshot->engine.verified.mismatches,
	      "Samples of those that differed beyond rounding.");
	plain(out, "healthy", snapshot->sickness == NULL, "1 while /healthz succeeds.");
}

static void write_saves(FILE *out, const struct saver_totals *saver)
{
	if (!saver->enabled)
		return;
	header(out, "state_saves_total", "Saves of state.file tried.");
	labelled(out, "state_saves_total", "result", "ok", saver->saves);
	labelled(out, "state_saves_total", "result", "failed", saver->failures);
	seconds(out, "state_age_seconds", saver->age, "Since the state in that file was copied.");
}

static void write_label_value(FILE *out, const char *value)
{
	struct short_text printable = text_escape_ascii(value, strlen(value));
	for (const char *at = printable.text; *at != '\0'; at++)
		fprintf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
}

static void write_group(FILE *out, const struct roster *roster)
{
	if (roster == NULL)
		return;
	size_t differing = 0;
	for (size_t i = 0; i < roster->count; i++)
		differing += roster_difference(roster, &roster->members[i]) != NULL;
	plain(out, "group_members", roster->count, "Live members, this one included.");
	plain(out, "group_members_differing", differing,
	      "Those that stand by, with other code or the like.");
	header(out, "partition_owner", "1 for the member that owns each partition.");
	for (unsigned k = 0; k < roster->partitions; k++) {
		const struct member *holder = roster_holder(roster, k);
		if (holder == NULL || holder->holdings[k].epoch == 0)
			continue;
		fprintf(out, "structpipe_partition_owner{partition=\"%u\",member=\"", k);
		write_label_value(out, holder->name);
		fputs("\"} 1\n", out);
	}
	const struct holding *own = roster->members->holdings;
	header(out, "partition_lag_messages", "Not yet passed on, in this member's partitions.");
	for (unsigned k = 0; k < roster->partitions; k++) {
		if (own[k].is_held)
			fprintf(out,
				"structpipe_partition_lag_messages{partition=\"%u\"} %" PRIu64 "\n",
				k, own[k].lag);
	}
	header(out, "partition_checkpoint_age_seconds",
	       "How much of its reading a crash would repeat.");
	for (unsigned k = 0; k < roster->partitions; k++) {
		if (own[k].is_held)
			fprintf(out,
				"structpipe_partition_checkpoint_age_seconds{partition=\"%u\"} "
				"%.3f\n",
				k, clock_seconds(own[k].age));
	}
}

static void write_metrics(const struct snapshot *snapshot, FILE *out)
{
	header(out, "info", "What is running.");
	fprintf(out, "structpipe_info{version=\"%s\",backend=\"%s\",transform=\"",
		STRUCTPIPE_VERSION, snapshot->engine.backend);
	write_label_value(out, snapshot->transform);
	fputs("\"} 1\n", out);
	write_accounting(out, &snapshot->flow);
	write_losses(out, &snapshot->flow);
	write_outputs(out, &snapshot->flow);
	write_steps(out, snapshot);
	write_keeping(out, snapshot);
	write_times(out, snapshot);
	write_state(out, snapshot);
	write_saves(out, &snapshot->saver);
	write_group(out, snapshot->flow.input.roster);
}

unsigned metrics_answer(const struct snapshot *snapshot, struct http_exchange *exchange)
{
	if (strcmp(exchange->path, "/metrics") == 0) {
		write_metrics(snapshot, exchange->body);
		return 200;
	}
	if (strcmp(exchange->path, "/healthz") == 0) {
		fprintf(exchange->body, "%s\n",
			snapshot->sickness != NULL ? snapshot->sickness : "ok");
		return snapshot->sickness != NULL ? 503 : 200;
	}
	fputs("try /metrics or /healthz\n", exchange->body);
	return 404;
}
