#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/ask.h"
#include "cli/commands.h"

#define PATIENCE (10 * NS_PER_S)

static struct short_text printable(const json_t *object, const char *key)
{
	const json_t *text = json_object_get(object, key);
	return text_escape(json_get_text(object, key), json_string_length(text));
}

static struct short_text size_at(const json_t *object, const char *key)
{
	return text_size((uint64_t)json_get_number(object, key));
}

static void print_reasons(const char *label, const char *unit, json_t *reasons)
{
	const char *name = NULL;
	json_t *value = NULL;
	bool any = false;
	printf("%-12s", label);
	json_object_foreach(reasons, name, value)
	{
		if (json_integer_value(value) == 0)
			continue;
		printf("%s%lld %s (%s)", any ? ", " : "", json_integer_value(value), unit, name);
		any = true;
	}
	puts(any ? "" : "none");
}

static void print_flow(json_t *status)
{
	const json_t *totals = json_object_get(status, "totals");
	const json_t *rates = json_object_get(status, "per_second");
	printf("in          %s records/s, %s/s, %s messages/s; %.0f records in all; %.0f "
	       "connected\n",
	       text_count(json_get_number(rates, "records_in")).text,
	       size_at(rates, "bytes_in").text,
	       text_count(json_get_number(rates, "messages_in")).text,
	       json_get_number(totals, "records_in"), json_get_number(status, "producers"));
	printf("out         %s records/s, %s/s; %.0f records in all, %.0f filtered; %.0f "
	       "connected\n",
	       text_count(json_get_number(rates, "records_out")).text,
	       size_at(rates, "bytes_out").text, json_get_number(totals, "records_out"),
	       json_get_number(totals, "records_filtered"), json_get_number(status, "consumers"));
	print_reasons("dropped", "records", json_object_get(totals, "records_dropped"));
	print_reasons("rejected", "messages", json_object_get(totals, "messages_rejected"));
	if (json_get_number(totals, "datagrams_received") > 0)
		printf("datagrams   %.0f received, %.0f of them dropped; %.0f lost in the kernel\n",
		       json_get_number(totals, "datagrams_received"),
		       json_get_number(totals, "datagrams_dropped"),
		       json_get_number(totals, "datagrams_lost"));
	double missing = json_get_number(totals, "records_missing");
	double reordered = json_get_number(totals, "records_out_of_order");
	double restarts = json_get_number(totals, "sequence_restarts");
	if (missing + reordered + restarts > 0)
		printf("sequence    %.0f records missing, %.0f out of order; %.0f restarts\n",
		       missing, reordered, restarts);
	if (json_get_number(totals, "records_stranded") > 0)
		printf("stranded    up to %.0f records, queued for consumers that left\n",
		       json_get_number(totals, "records_stranded"));
}

/* With no GPU, the line on the back end says it all. */
static void print_place(const json_t *step)
{
	static const char *const reasons[][2] = {
		{"setting", "it has backend = cpu"},
		{"after_window", "it comes after a window"},
		{"hot_key",
		 "for now, so many of its calls share one state that a GPU would be slower"},
		{"max_keys", "for now, since it has reached max_keys"},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(reasons); i++) {
		if (strcmp(json_get_text(step, "on_cpu"), reasons[i][0]) == 0)
			printf("  on CPU    %s\n", reasons[i][1]);
	}
}

static void print_keeping(json_t *step)
{
	if (json_object_get(step, "keys") != NULL)
		printf("  keys      %.0f in use; max_keys is %.0f\n", json_get_number(step, "keys"),
		       json_get_number(step, "max_keys"));
	if (json_object_get(step, "open_windows") != NULL)
		printf("  windows   %.0f open\n", json_get_number(step, "open_windows"));
	const json_t *watermark = json_object_get(step, "watermark");
	if (json_is_integer(watermark))
		printf("  watermark %lld\n", json_integer_value(watermark));
	else if (watermark != NULL)
		printf("  watermark %.16g\n", json_real_value(watermark));
	if (json_get_number(step, "wild_times") > 0)
		printf("  wild      %.0f times\n", json_get_number(step, "wild_times"));
	if (json_object_get(step, "records_dropped") != NULL)
		print_reasons("  dropped", "records", json_object_get(step, "records_dropped"));
}

static void print_steps(json_t *steps)
{
	const char *name = NULL;
	json_t *step = NULL;
	json_object_foreach(steps, name, step)
	{
		printf("step        %s: %.0f records in, %.0f out, %.0f filtered, %.0f held; "
		       "%.3f s\n",
		       text_escape(name, strlen(name)).text, json_get_number(step, "records_in"),
		       json_get_number(step, "records_out"),
		       json_get_number(step, "records_filtered"),
		       json_get_number(step, "held_records"), json_get_number(step, "seconds"));
		print_place(step);
		print_keeping(step);
	}
}

static void print_named_outputs(json_t *outputs)
{
	const char *name = NULL;
	json_t *output = NULL;
	json_object_foreach(outputs, name, output)
	{
		if (strcmp(name, SETTINGS_DEFAULT_OUTPUT) == 0)
			continue;
		printf("output      %s: %.0f records in all, %.0f held; %.0f connected",
		       text_escape(name, strlen(name)).text, json_get_number(output, "records_out"),
		       json_get_number(output, "held_records"),
		       json_get_number(output, "consumers"));
		if (json_is_string(json_object_get(output, "waiting_for")))
			printf("; waiting for %s", printable(output, "waiting_for").text);
		putchar('\n');
		print_reasons("  dropped", "records", json_object_get(output, "records_dropped"));
	}
}

static void print_load(json_t *status)
{
	const json_t *queues = json_object_get(status, "queues");
	printf("queues      %.0f messages held (%s), %.0f batches in flight, %s unsent\n",
	       json_get_number(queues, "held_messages"), size_at(queues, "held_bytes").text,
	       json_get_number(queues, "batches_in_flight"), size_at(queues, "unsent_bytes").text);
	const json_t *latency = json_object_get(status, "latency_seconds");
	if (json_get_number(latency, "p99") > 0)
		printf("latency     median under %g ms, p99 under %g ms\n",
		       1e3 * json_get_number(latency, "p50"),
		       1e3 * json_get_number(latency, "p99"));
	const char *name = NULL;
	json_t *value = NULL;
	printf("busy      ");
	json_object_foreach(json_object_get(status, "busy"), name, value)
		printf("  %s %.0f%%", name, 100 * json_number_value(value));
	printf("\nbottleneck  %s\n", printable(json_object_get(status, "bottleneck"), "text").text);
}

static void print_verified(const json_t *verified)
{
	if (json_get_number(verified, "mismatches") > 0)
		printf("GPU vs CPU  %.0f samples differ; in the latest, %s\n",
		       json_get_number(verified, "mismatches"), printable(verified, "latest").text);
	else if (json_get_number(verified, "records") > 0)
		printf("GPU vs CPU  %.0f sampled records agree\n",
		       json_get_number(verified, "records"));
}

static void print_state_file(const json_t *file)
{
	if (json_is_object(file))
		printf("state file  %.0f s behind, %.0f saves (%.0f failed)\n",
		       json_get_number(file, "age_seconds"), json_get_number(file, "saves"),
		       json_get_number(file, "saves_failed"));
	if (json_is_string(json_object_get(file, "failure")))
		printf("  not saved %s\n", printable(file, "failure").text);
}

static void print_group(const json_t *group)
{
	size_t index = 0;
	const json_t *each = NULL;
	if (json_is_object(group))
		printf("group       %s, as %s\n", printable(group, "name").text,
		       printable(group, "member").text);
	json_array_foreach(json_object_get(group, "members"), index, each)
	{
		bool differs = json_is_string(json_object_get(each, "differs_in"));
		printf("  member    %s%s%s%s\n", printable(each, "name").text,
		       json_is_true(json_object_get(each, "leaving")) ? ", leaving" : "",
		       differs ? ", standing by with other " : "",
		       printable(each, "differs_in").text);
	}
	json_array_foreach(json_object_get(group, "partitions"), index, each)
	{
		if (json_is_string(json_object_get(each, "owner")))
			printf("  partition %zu: %s, %.0f messages behind, checkpoint %.0f s old\n",
			       index, printable(each, "owner").text, json_get_number(each, "lag"),
			       json_get_number(each, "checkpoint_age_seconds"));
		else
			printf("  partition %zu: no owner\n", index);
	}
}

static void print_params(json_t *params)
{
	const char *name = NULL;
	json_t *value = NULL;
	json_object_foreach(params, name, value)
		printf("parameter   %s = %s\n", name, json_string_value(value));
}

static void print_status(json_t *status)
{
	printf("state       %s, pid %.0f, up %.0f s, %.0f reloads (%.0f refused)\n",
	       printable(status, "state").text, json_get_number(status, "pid"),
	       json_get_number(status, "uptime_seconds"), json_get_number(status, "reloads"),
	       json_get_number(status, "reloads_refused"));
	if (json_is_string(json_object_get(status, "unhealthy")))
		printf("unhealthy   %s\n", printable(status, "unhealthy").text);
	printf("transform   %s\n", printable(status, "transform").text);
	printf("back end    %s (%s)\n", printable(status, "backend").text,
	       printable(status, "backend_detail").text);
	if (json_is_string(json_object_get(status, "fallback")))
		printf("no GPU      %s\n", printable(status, "fallback").text);
	print_verified(json_object_get(status, "verified"));
	if (json_get_number(status, "log_entries_lost") > 0)
		printf("log         %.0f entries could not be written\n",
		       json_get_number(status, "log_entries_lost"));
	print_params(json_object_get(status, "params"));
	print_flow(status);
	print_steps(json_object_get(status, "steps"));
	print_state_file(json_object_get(status, "state_file"));
	print_group(json_object_get(status, "group"));
	print_named_outputs(json_object_get(status, "outputs"));
	print_load(status);
}

/* Watching has no end of its own, so a reader that leaves is no failure. */
static enum exit_status end_watch(void)
{
	struct error error;
	if (error_errno(&error, "cannot write to standard output") != -EPIPE)
		return cli_fail(STATUS_FAILED, &error);
	clearerr(stdout);
	return STATUS_DONE;
}

static enum exit_status run(const struct cli *cli)
{
	bool watch = cli_option(cli, "watch") != NULL;
	for (;;) {
		struct error error;
		json_t *reply = NULL;
		int rc = ask_daemon(&cli->settings, "status", PATIENCE, &reply, &error);
		if (rc != 0)
			return cli_fail_by_code(rc, &error);
		json_t *status = json_object_get(reply, "status");
		if (cli_option(cli, "json") != NULL) {
			json_print(json_incref(status));
		} else {
			if (watch)
				fputs(isatty(STDOUT_FILENO) ? "\033[H\033[J" : "\n", stdout);
			print_status(status);
		}
		json_decref(reply);
		if (!watch)
			return STATUS_DONE;
		if (fflush(stdout) != 0)
			return end_watch();
		sleep(1);
	}
}

const struct cli_command command_status = {
	.name = "status",
	.summary = "Show a running daemon's rates, queues, latency and bottleneck",
	.details = "Give it the daemon's settings, by which it finds the control socket.",
	.examples = "structpipe status -c /etc/structpipe/structpipe.conf --watch\n"
		    "structpipe status --json",
	.options = {{"watch", NULL, "again every second"},
		    {"json", NULL, "print JSON, one object a line"}},
	.run = run,
};
