#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "checkpoint/state_file.h"
#include "cli/commands.h"
#include "cli/sample.h"
#include "compile/tools.h"
#include "engine/cpu/rehearsal.h"
#include "engine/gpu.h"
#include "engine/runner.h"
#include "flow/step_log.h"
#include "io/io.h"
#include "layout/compare.h"
#include "service/http.h"

#define SAMPLE_BYTES (8 * MIB)
#define LARGEST_RANDOM_RECORD (64 * MIB)
#define SM_WITHOUT_A_GPU 90

static int check_settings(const struct settings *settings, struct error *error)
{
	int rc = settings_check_destinations(settings, error);
	if (rc == 0)
		rc = io_read_secrets(settings, &(struct io_secrets){0}, error);
	if (rc == 0)
		rc = io_check_brokers(settings, error);
	if (rc == 0 && settings->metrics_listen.value != NULL)
		rc = http_check_address("metrics", &settings->metrics_listen, error);
	if (rc == 0 && settings->monitor_listen.value != NULL)
		rc = http_check_address("monitor", &settings->monitor_listen, error);
	if (rc == 0)
		printf("settings   %s\n", settings->file != NULL ? settings->file : "the defaults");
	return rc;
}

/* Returns the compute capability to compile for. */
static int print_machine(const struct settings *settings)
{
	struct tool_versions tools = tools_find(&settings->transform);
	printf("compiler   %s\nNVRTC      %s\n", tools.compiler, tools.nvrtc);
	struct gpu_info gpu;
	struct error error;
	if (gpu_find(&settings->engine.devices, &gpu, &error) != 0) {
		printf("GPU        none: %s\n", error.text);
		return SM_WITHOUT_A_GPU;
	}
	printf("GPU        %s, sm_%d, %s\n", gpu.name, gpu.sm, text_size(gpu.memory).text);
	printf("driver     for CUDA %d.%d\n", gpu.driver_version / 1000,
	       gpu.driver_version % 1000 / 10);
	return gpu.sm;
}

/* A file that is meant for the CPU need not suit the GPU. */
static int try_gpu_build(const struct settings *settings, const struct transform *transform, int sm,
			 struct error *error)
{
	struct gpu_code code;
	int rc = transform_compile_gpu(transform, sm, &code, error);
	free(code.image.data);
	if (rc == 0)
		printf("GPU build  compiles for sm_%d%s\n", sm,
		       code.recursive ? "; it may recurse, on a far smaller stack than the CPU's"
				      : "");
	else
		printf("GPU build  %s\n", rc == -ENOTSUP ? "not tried" : "refused");
	fflush(stdout);
	if (rc == 0 || rc == -ENOTSUP)
		return 0;
	if (settings->engine.backend == BACKEND_CUDA)
		return -EINVAL;
	log_warning("%s", error->text);
	return 0;
}

static void explain_reach(const struct transform *transform, const struct step *step,
			  const struct bounds_verdict *verdict, struct error *error)
{
	static const char *const places[] = {
		[REACH_BEFORE_IN] = "before the start of *in",
		[REACH_PAST_IN] = "past the end of *in",
		[REACH_BEFORE_OUT] = "before the start of *out",
		[REACH_PAST_OUT] = "past the end of *out",
		[REACH_BEFORE_PARAMS] = "before the start of its Params",
		[REACH_PAST_PARAMS] = "past the end of its Params",
		[REACH_BEFORE_STATE] = "before the start of its State",
		[REACH_PAST_STATE] = "past the end of its State",
	};
	const char *place = places[verdict->reach];
	size_t number = verdict->position + 1;
	if (!transform->has_steps)
		error_format(error,
			     "%s: on record %zu the transform reaches %s, where a batch has other "
			     "data; check its indices",
			     transform->name, number, place);
	else if (verdict->reach == REACH_BEFORE_IN)
		error_format(error,
			     "%s: on its record %zu step %s reaches before in[%zd], where a batch "
			     "has other data; check its indices, or raise step.%s.history",
			     step->place, number, step->name, -(ssize_t)step->history, step->name);
	else
		error_format(error,
			     "%s: on its record %zu step %s reaches %s, where a batch has other "
			     "data; check its indices",
			     step->place, number, step->name, place);
}

static void print_untried(const struct transform *transform, const struct rehearsal *rehearsal)
{
	for (size_t i = 0; transform->has_steps && i < transform->step_count; i++) {
		if (transform->steps[i].form != STEP_FFT && rehearsal->verdicts[i].tried == 0)
			printf("not tried  step %s: no record of the sample gets through a call of "
			       "it\n",
			       transform->steps[i].name);
	}
}

static void print_merges(const struct transform *transform, const struct rehearsal *rehearsal)
{
	for (size_t i = 0; i < transform->step_count; i++) {
		const struct step *step = &transform->steps[i];
		const struct merge_verdict *verdict = &rehearsal->merges[i];
		const struct mismatch *mismatch = &verdict->mismatch;
		if (verdict->differs)
			log_warning(
				"%s: after its record %zu step %s has out%s = %s, but %s gives %s "
				"for the same records in two runs; results will depend on how "
				"the stream is cut",
				step->place, mismatch->record + 1, step->name, mismatch->field,
				mismatch->left, step->keeping.merge, mismatch->right);
		else if (verdict->tried > 0)
			printf("merge      step %s: %s agrees with one accumulator in %zu tries\n",
			       step->name, step->keeping.merge, verdict->tried);
	}
}

/* *inside says whether the records are safe to run as a batch. */
static int try_bounds(const struct cli *cli, const struct transform *transform,
		      const struct sample *sample, bool *inside, struct error *error)
{
	struct rehearsal rehearsal;
	int rc = rehearsal_run(transform, sample->records, sample->count, &rehearsal, error);
	*inside = rehearsal.culprit == NULL;
	if (rc == 0 && *inside)
		print_untried(transform, &rehearsal);
	/* A merge may rely on what only real records have, such as times in order. */
	if (rc == 0 && cli_option(cli, "input") != NULL)
		print_merges(transform, &rehearsal);
	if (rc != 0 || *inside)
		return rc;
	const struct bounds_verdict *verdict =
		&rehearsal.verdicts[rehearsal.culprit - transform->steps];
	explain_reach(transform, rehearsal.culprit, verdict, error);
	/* A random record may hold an index that no real one would. */
	if (cli_option(cli, "input") != NULL || verdict->regardless)
		return -EINVAL;
	log_warning("%s. The records were random; try real ones with --input", error->text);
	return 0;
}

/* The caller frees the results. */
static int run_sample(struct runner *runner, const struct sample *sample, struct job *job,
		      struct error *error)
{
	const struct transform *transform = engine_transform(runner_engine(runner));
	*job = (struct job){.in = sample->records, .count = sample->count};
	for (size_t tap = 0; tap < transform->plan.tap_count; tap++) {
		if (!transform_tap(transform, tap)->grows)
			job->results[tap].data =
				memory_alloc(transform_most_results(transform, tap, job->count),
					     transform_tap(transform, tap)->size);
	}
	runner_submit(runner, job);
	int rc = runner_check(runner, runner_wait(runner), error);
	if (rc != 0 || !transform->plan.keeps)
		return rc;
	struct job end = {.event = EVENT_END};
	runner_submit(runner, &end);
	runner_wait(runner);
	for (size_t tap = 0; tap < transform->plan.tap_count; tap++) {
		if (transform_tap(transform, tap)->grows)
			job_results_append(&job->results[tap], &end.results[tap],
					   transform_tap(transform, tap)->size);
	}
	return runner_check(runner, &end, error);
}

/* " from crop", or nothing for a lone function. */
static struct short_text spell_tap(const struct transform *transform, size_t tap)
{
	struct short_text text = {""};
	if (transform->has_steps)
		snprintf(text.text, sizeof(text.text), " from %.100s",
			 transform_stream_name(transform, transform->plan.taps[tap]).text);
	return text;
}

static void print_difference(const struct transform *transform, size_t tap, const struct job *cpu,
			     const struct job *gpu)
{
	struct short_text from = spell_tap(transform, tap);
	size_t count = cpu->results[tap].count;
	if (count != gpu->results[tap].count) {
		printf("GPU vs CPU %zu records give %zu results%s on the GPU and %zu on the CPU\n",
		       cpu->count, gpu->results[tap].count, from.text, count);
		return;
	}
	struct difference difference =
		layout_compare(transform_tap(transform, tap)->layout, cpu->results[tap].data,
			       gpu->results[tap].data, count);
	if (difference.records == 0)
		printf("GPU vs CPU the same bits in all %zu results%s\n", count, from.text);
	else
		printf("GPU vs CPU %zu of %zu results%s differ, by at most %.3g (a relative "
		       "%.3g)\n",
		       difference.records, count, from.text, difference.absolute,
		       difference.relative);
}

/* The CPU goes first: there, a record that crashes the transform does no harm. */
static int try_sample(const struct cli *cli, struct runner *chosen, const struct sample *sample,
		      struct error *error)
{
	const struct engine *engine = runner_engine(chosen);
	const struct transform *transform = engine_transform(engine);
	bool on_gpu = engine_stats(engine)->on_gpu;
	const char *input = cli_option(cli, "input");
	if (!on_gpu && input == NULL)
		return 0;

	struct settings on_cpu = cli->settings;
	on_cpu.engine.backend = BACKEND_CPU;
	struct runner *reference = NULL;
	struct job cpu = {0};
	struct job gpu = {0};
	int rc = on_gpu ? runner_create(&on_cpu, &reference, error) : 0;
	if (rc == 0 && (rc = run_sample(on_gpu ? reference : chosen, sample, &cpu, error)) != 0 &&
	    input == NULL) {
		printf("GPU vs CPU not compared: on random records %s; try --input\n", error->text);
		on_gpu = false;
		rc = 0;
	} else if (rc == 0) {
		for (size_t tap = 0; tap < transform->plan.tap_count; tap++)
			printf("sample     %zu records from %s give %zu results%s\n", cpu.count,
			       input != NULL ? input : "a random generator", cpu.results[tap].count,
			       spell_tap(transform, tap).text);
		struct short_text drops =
			step_log_spell_drops(runner_engine(on_gpu ? reference : chosen));
		if (drops.text[0] != '\0')
			printf("           with %s\n", drops.text);
	}
	if (rc == 0 && on_gpu)
		rc = run_sample(chosen, sample, &gpu, error);
	for (size_t tap = 0; rc == 0 && on_gpu && tap < transform->plan.tap_count; tap++)
		print_difference(transform, tap, &cpu, &gpu);
	runner_destroy(reference);
	for (size_t tap = 0; tap < PLAN_MAX_TAPS; tap++) {
		free(cpu.results[tap].data);
		free(gpu.results[tap].data);
	}
	return rc;
}

static int try_records(const struct cli *cli, struct runner *runner, struct error *error)
{
	const struct engine *engine = runner_engine(runner);
	const struct transform *transform = engine_transform(engine);
	if (!engine_stats(engine)->on_gpu && cli_option(cli, "input") == NULL &&
	    transform->plan.record_bytes > LARGEST_RANDOM_RECORD)
		return 0;
	struct sample sample = {0};
	int rc = sample_load(cli, transform, SAMPLE_BYTES, &sample, error);
	bool inside = false;
	if (rc == 0)
		rc = try_bounds(cli, transform, &sample, &inside, error);
	if (rc == 0 && inside)
		rc = try_sample(cli, runner, &sample, error);
	sample_finish(&sample);
	return rc;
}

static int try_compiling(const struct settings *settings, int sm, struct error *error)
{
	struct transform *transform = NULL;
	if (transform_load(&settings->transform, &transform, error) != 0)
		return -EINVAL;
	int rc = try_gpu_build(settings, transform, sm, error);
	transform_destroy(transform);
	return rc;
}

static int try_state(const char *path, const struct transform *transform, struct error *error)
{
	struct image *image = NULL;
	int rc = state_file_restore(path, transform, &image, error);
	if (rc == 0)
		printf("state      %s opens, and is of %s\n", path,
		       text_date(image->taken_at).text);
	if (rc == -ENOENT)
		printf("state      %s does not exist yet\n", path);
	image_destroy(image);
	return rc == -ENOENT ? 0 : rc;
}

static enum exit_status run(const struct cli *cli)
{
	struct error error;
	if (check_settings(&cli->settings, &error) != 0)
		return cli_fail(STATUS_BAD_USAGE, &error);
	int sm = print_machine(&cli->settings);
	fflush(stdout);

	struct runner *runner = NULL;
	int rc = try_compiling(&cli->settings, sm, &error);
	if (rc == 0)
		rc = runner_create(&cli->settings, &runner, &error);
	if (rc != 0)
		return cli_fail_by_code(rc, &error);
	const struct transform *transform = engine_transform(runner_engine(runner));
	const struct engine_stats *stats = engine_stats(runner_engine(runner));
	printf("transform  %s, %s form, %zu -> %zu bytes\n", transform->name,
	       transform_form_name(transform->form), transform->in_size, transform->out_size);
	printf("back end   %s (%s)\n", stats->backend, stats->description);
	if (stats->fallback != NULL)
		printf("           because %s\n", stats->fallback);
	rc = io_check(&cli->settings, transform, &error);
	if (rc == 0 && cli->settings.state_file.value != NULL)
		rc = try_state(cli->settings.state_file.value, transform, &error);
	if (rc == 0)
		rc = try_records(cli, runner, &error);
	runner_destroy(runner);
	return rc == 0 ? STATUS_DONE : cli_fail_by_code(rc, &error);
}

const struct cli_command command_check = {
	.name = "check",
	.summary = "Check the settings and the transform, and say what this machine has",
	.details = "It binds nothing, so it can run beside a live daemon. It compiles for the GPU\n"
		   "wherever NVRTC is, and looks in every step for reads and writes outside the\n"
		   "records. With a GPU it runs a sample on both back ends and says how far they\n"
		   "differ. With --input it also tries each merge function.",
	.examples = "structpipe check -c structpipe.conf\n"
		    "structpipe check --set transform.name=kepler --input orbits.npy",
	.options = {SAMPLE_OPTIONS},
	.run = run,
};
