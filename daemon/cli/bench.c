#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/survey_options.h"

#define NO_LIMIT FIGURE_COUNT
#define CLEARLY 1.2 /* A ratio beyond noise. */
#define SMALL_MESSAGE_BYTES (16 * KIB)

static const struct {
	const char *key, *label;
	enum figure limit; /* What it is shown beside. */
} figures[FIGURE_COUNT] = {
	[FIGURE_SOCKETS] = {"sockets", "bare sockets", NO_LIMIT},
	[FIGURE_COPY] = {"copy", "copy into pinned memory", FIGURE_UPLOAD},
	[FIGURE_UPLOAD] = {"pcie_upload", "PCIe upload", NO_LIMIT},
	[FIGURE_KERNEL] = {"kernel", "kernel", FIGURE_DEVICE_COPY},
	[FIGURE_DEVICE_COPY] = {"device_copy", "device copy", NO_LIMIT},
	[FIGURE_DOWNLOAD] = {"pcie_download", "PCIe download", NO_LIMIT},
	[FIGURE_LINK] = {"pcie_both_ways", "PCIe, both ways at once", NO_LIMIT},
	[FIGURE_ENGINE_PINNED] = {"engine_pinned", "engine, from pinned memory", FIGURE_UPLOAD},
	[FIGURE_ENGINE] = {"engine", "engine, with staging copies", FIGURE_UPLOAD},
	[FIGURE_CPU] = {"cpu", "CPU back end", NO_LIMIT},
	[FIGURE_END_TO_END] = {"end_to_end", "end to end", FIGURE_SOCKETS},
	[FIGURE_END_TO_END_CPU] = {"end_to_end_cpu", "end to end, on the CPU", FIGURE_SOCKETS},
};

static enum figure limit_of(const struct survey *survey, enum figure figure)
{
	enum figure limit = figures[figure].limit;
	if (limit == FIGURE_UPLOAD && survey->rates[FIGURE_DOWNLOAD] < survey->rates[limit])
		return FIGURE_DOWNLOAD;
	return limit;
}

struct bottleneck {
	enum figure stage;
	const char *text;
};

static struct bottleneck find_bottleneck(const struct survey *survey)
{
	const double *rates = survey->rates;
	bool on_gpu = rates[FIGURE_ENGINE] > 0;
	double engine = on_gpu ? rates[FIGURE_ENGINE_PINNED] : rates[FIGURE_CPU];
	size_t record = MAX(survey->workload.in_size, survey->workload.out_size);
	/* Sharing the cores with the sockets, an engine up to twice as fast is still the limit. */
	if (rates[FIGURE_END_TO_END] > 0 && engine > 2 * rates[FIGURE_END_TO_END])
		return (struct bottleneck){
			FIGURE_SOCKETS,
			survey->message_records * record < SMALL_MESSAGE_BYTES
				? "the number of messages: put more records in each"
				: "the sockets: use more connections, or shared memory"};
	if (!on_gpu)
		return (struct bottleneck){
			FIGURE_CPU, "the transform on the CPU: more cores or a GPU would help"};
	if (rates[FIGURE_KERNEL] == 0 && CLEARLY * CLEARLY * engine < rates[FIGURE_LINK])
		return (struct bottleneck){FIGURE_KERNEL,
					   "the steps: see which takes the most time"};
	if (rates[FIGURE_KERNEL] > 0 &&
	    rates[FIGURE_KERNEL] < MIN(rates[FIGURE_UPLOAD], rates[FIGURE_DOWNLOAD]))
		return (struct bottleneck){
			FIGURE_KERNEL, "the kernel: the transform itself is what takes the time"};
	if (rates[FIGURE_UPLOAD] < rates[FIGURE_DOWNLOAD])
		return (struct bottleneck){
			FIGURE_UPLOAD,
			"the PCIe upload: only smaller records or another GPU would help"};
	return (struct bottleneck){
		FIGURE_DOWNLOAD,
		"the PCIe download: only smaller results or another GPU would help"};
}

/* JSON has no infinity, so 1 stands for anything worse. */
static json_t *difference(const struct survey *survey)
{
	bool compared = survey->rates[FIGURE_ENGINE] > 0 || survey->rates[FIGURE_END_TO_END] > 0;
	return compared ? json_real(MIN((double)survey->difference, 1)) : json_null();
}

static json_t *gain(double on_gpu, double on_cpu)
{
	if (on_gpu == 0 || on_cpu == 0)
		return json_null();
	return json_pack("{sf sb}", "times_cpu", on_gpu / on_cpu, "pays",
			 on_gpu > CLEARLY * on_cpu);
}

static json_t *report_steps(const struct survey *survey)
{
	const struct plan *plan = &engine_transform(runner_engine(survey->runner))->plan;
	json_t *steps = json_array();
	for (size_t i = 0; i < plan->group_count; i++) {
		const struct group_stats *group = &survey->engine.groups[i];
		json_array_append_new(steps,
				      json_pack("{ss sI sI sf}", "step", plan->groups[i].name,
						"records_in", (json_int_t)group->records_in,
						"records_out", (json_int_t)group->records_out,
						"seconds", clock_seconds(group->ns)));
	}
	return steps;
}

static json_t *make_report(const struct survey *survey)
{
	const double *rates = survey->rates;
	const struct engine *engine = runner_engine(survey->runner);
	json_t *stages = json_object();
	for (int i = 0; i < FIGURE_COUNT; i++) {
		enum figure limit = limit_of(survey, i);
		if (rates[i] > 0)
			json_object_set_new(
				stages, figures[i].key,
				json_pack("{sf ss?}", "records_per_second", rates[i], "limit",
					  limit != NO_LIMIT ? figures[limit].key : NULL));
	}
	struct bottleneck bottleneck = find_bottleneck(survey);
	json_t *report = json_pack(
		"{so ss so sI sI so s{ss ss} so s{so so}}", "transform",
		json_text(engine_transform(engine)->name), "backend", engine_stats(engine)->backend,
		"backend_detail", json_text(engine_stats(engine)->description), "message_records",
		(json_int_t)survey->message_records, "producers", (json_int_t)survey->producers,
		"stages", stages, "bottleneck", "stage", figures[bottleneck.stage].key, "text",
		bottleneck.text, "difference", difference(survey), "gpu", "sockets",
		gain(rates[FIGURE_END_TO_END], rates[FIGURE_END_TO_END_CPU]), "shared_memory",
		gain(rates[FIGURE_ENGINE_PINNED], rates[FIGURE_CPU]));
	json_object_set_new(report, "steps", report_steps(survey));
	const struct latency *latency = &survey->latency;
	if (latency->p50 > 0)
		json_object_set_new(report, "latency_seconds",
				    json_pack("{sf sf sf}", "p50", latency->p50, "p90",
					      latency->p90, "p99", latency->p99));
	return report;
}

static void print_gain(const char *path, double on_gpu, double on_cpu)
{
	if (on_gpu > 0 && on_cpu > 0)
		printf("%s the GPU %s: %.2fx the CPU back end.\n", path,
		       on_gpu > CLEARLY * on_cpu ? "pays" : "does not pay", on_gpu / on_cpu);
}

static void print_steps(const struct survey *survey)
{
	const struct plan *plan = &engine_transform(runner_engine(survey->runner))->plan;
	double records = (double)survey->engine.records;
	printf("%-28s %10s %10s %10s\n", "For each input record", "In", "Out", "ns");
	for (size_t i = 0; i < plan->group_count; i++) {
		const struct group_stats *group = &survey->engine.groups[i];
		printf("%-28s %10.4g %10.4g %10.4g\n", plan->groups[i].name,
		       (double)group->records_in / records, (double)group->records_out / records,
		       (double)group->ns / records);
	}
	putchar('\n');
}

static void print_report(const struct survey *survey)
{
	const double *rates = survey->rates;
	const struct engine *engine = runner_engine(survey->runner);
	const struct engine_stats *stats = engine_stats(engine);
	const char *name = engine_transform(engine)->name;
	printf("%s, %zu -> %zu bytes, on %s (%s)\n%zu records a message, %zu producer%s\n\n",
	       text_escape(name, strlen(name)).text, survey->workload.in_size,
	       survey->workload.out_size, stats->backend, stats->description,
	       survey->message_records, survey->producers, survey->producers == 1 ? "" : "s");
	printf("%-28s %10s  %s\n", "Stage", "Records/s", "Beside its limit");
	for (int i = 0; i < FIGURE_COUNT; i++) {
		enum figure limit = limit_of(survey, i);
		if (rates[i] == 0)
			continue;
		printf("%-28s %10s", figures[i].label, text_count(rates[i]).text);
		if (limit != NO_LIMIT)
			printf("  %.2fx the %s", rates[i] / rates[limit], figures[limit].label);
		putchar('\n');
	}
	putchar('\n');
	if (engine_transform(engine)->has_steps)
		print_steps(survey);
	if (survey->latency.p50 > 0)
		printf("Round trip of %zu records: median %.0f us, p90 %.0f us, p99 %.0f us.\n",
		       MIN(survey->message_records, SURVEY_LATENCY_RECORDS),
		       1e6 * survey->latency.p50, 1e6 * survey->latency.p90,
		       1e6 * survey->latency.p99);
	printf("The bottleneck is %s.\n", find_bottleneck(survey).text);
	print_gain("Over sockets", rates[FIGURE_END_TO_END], rates[FIGURE_END_TO_END_CPU]);
	print_gain("Through shared memory", rates[FIGURE_ENGINE_PINNED], rates[FIGURE_CPU]);
	if (!stats->on_gpu)
		printf("No GPU was measured: %s.\n",
		       stats->fallback != NULL ? stats->fallback : "engine.backend = cpu");
}

static enum exit_status run(const struct cli *cli)
{
	struct error error;
	struct survey survey;
	int rc = survey_open(&survey, cli, &error);
	if (rc == 0 && (rc = survey_engine(&survey, &error)) == -EIO &&
	    cli_option(cli, "input") == NULL)
		error_prefix(&error, "on random records (--input takes real ones)");
	if (rc == 0 && cli_option(cli, "no-sockets") == NULL)
		rc = survey_sockets(&survey, &error);
	if (rc == 0 && cli_option(cli, "json") != NULL)
		json_print(make_report(&survey));
	else if (rc == 0)
		print_report(&survey);
	survey_close(&survey);
	return rc == 0 ? STATUS_DONE : cli_fail_by_code(rc, &error);
}

const struct cli_command command_bench = {
	.name = "bench",
	.summary = "Measure this transform on this machine, each stage beside its limit",
	.details = "It runs daemons of its own on free loopback ports, without CURVE, and takes "
		   "about\n"
		   "ten seconds. Run it on a quiet machine.",
	.examples = "structpipe bench -c structpipe.conf\n"
		    "structpipe bench --set transform.name=kepler --producers 8 --json\n"
		    "structpipe bench --records 1",
	.options = {{"no-sockets", NULL, "measure only the engine and its stages"}, SURVEY_OPTIONS},
	.run = run,
};
