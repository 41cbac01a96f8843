/* The part of a survey that needs no socket. */
#include "measure/survey.h"

#include <math.h>

#include "base/clock.h"
#include "engine/gpu.h"
#include "flow/step_log.h"
#include "layout/compare.h"
#include "measure/stages.h"

void survey_compare(struct survey *survey, size_t tap, const struct job_results *expected,
		    const void *results, size_t count)
{
	const struct transform *transform = engine_transform(runner_engine(survey->runner));
	const struct layout *layout = transform_tap(transform, tap)->layout;
	double difference =
		count == expected->count
			? layout_compare(layout, expected->data, results, count).relative
			: INFINITY;
	double known = survey->difference;
	while (difference > known &&
	       !atomic_compare_exchange_weak(&survey->difference, &known, difference))
		continue;
}

/* A record that is dropped costs less than one that gets its call. */
static void warn_of_drops(const struct engine *engine)
{
	const struct plan *plan = &engine_transform(engine)->plan;
	for (size_t i = 0; i < plan->group_count; i++) {
		const struct group_stats *stats = &engine_stats(engine)->groups[i];
		for (size_t drop = 0; drop < STEP_DROP_COUNT; drop++) {
			if (stats->dropped[drop] > stats->records_in / 100)
				log_warning("step %s drops %.0f%% of these records as %s, which "
					    "flatters its rate; --input takes real ones",
					    plan->groups[i].name,
					    100.0 * (double)stats->dropped[drop] /
						    (double)stats->records_in,
					    counters_drop_name(step_log_reason(drop)));
		}
	}
}

static int measure_engine(struct survey *survey, const struct settings *settings,
			  enum figure figure, struct workload_results *results, struct error *error)
{
	struct runner *runner = NULL;
	int rc = runner_create(settings, &runner, error);
	if (rc == 0)
		rc = stages_engine(runner, &survey->workload, figure == FIGURE_ENGINE_PINNED,
				   survey->duration, &survey->rates[figure], results, error);
	if (rc == 0 && figure != FIGURE_ENGINE)
		survey->engine = *engine_stats(runner_engine(runner));
	if (rc == 0 && figure == FIGURE_CPU)
		warn_of_drops(runner_engine(runner));
	runner_destroy(runner);
	return rc;
}

static int survey_cpu(struct survey *survey, struct workload_results *results, struct error *error)
{
	survey->progress("the CPU back end");
	struct settings on_cpu = *survey->settings;
	on_cpu.engine.backend = BACKEND_CPU;
	if (engine_stats(runner_engine(survey->runner))->on_gpu)
		on_cpu.engine.threads = SETTING_AUTO;
	return measure_engine(survey, &on_cpu, FIGURE_CPU, results, error);
}

static int survey_limits(struct survey *survey, const struct workload_results *results,
			 struct error *error)
{
	const struct engine *engine = runner_engine(survey->runner);
	const struct transform *transform = engine_transform(engine);
	const struct workload *workload = &survey->workload;
	const struct device_list *devices = &survey->settings->engine.devices;
	survey->progress("the link and the kernel");
	struct gpu_load load = {workload->in.bytes, workload->count, 0};
	for (size_t tap = 0; tap < transform->plan.tap_count; tap++)
		load.result_bytes += results->counts[tap] * transform_tap(transform, tap)->size;
	struct gpu_limits limits = {0};
	int rc = gpu_measure(devices->count > 0 ? devices->ids[0] : 0, transform, &load,
			     clock_seconds(survey->duration), &limits, error);
	survey->rates[FIGURE_UPLOAD] = limits.upload;
	survey->rates[FIGURE_KERNEL] = limits.kernel;
	survey->rates[FIGURE_DEVICE_COPY] = limits.device_copy;
	survey->rates[FIGURE_DOWNLOAD] = limits.download;
	survey->rates[FIGURE_LINK] = limits.both_ways;
	if (rc != 0)
		return rc;
	survey->progress("the copy into pinned memory");
	return stages_copy(workload, engine_stats(engine)->stage_width[STAGE_COPY_IN],
			   survey->duration / 4, &survey->rates[FIGURE_COPY], error);
}

static int survey_gpu(struct survey *survey, enum figure figure,
		      const struct workload_results *expected, struct error *error)
{
	survey->progress(figure == FIGURE_ENGINE ? "the engine" : "the engine, from pinned memory");
	struct workload_results results = {0};
	int rc = measure_engine(survey, survey->settings, figure, &results, error);
	for (size_t tap = 0; tap < PLAN_MAX_TAPS && results.records[tap] != NULL; tap++)
		survey_compare(survey, tap,
			       &(struct job_results){expected->records[tap],
						     .count = expected->counts[tap]},
			       results.records[tap], results.counts[tap]);
	workload_results_finish(&results);
	return rc;
}

/* The CPU goes first: it has the right answers, and survives records that crash the transform. */
int survey_engine(struct survey *survey, struct error *error)
{
	struct workload_results expected = {0};
	int rc = survey_cpu(survey, &expected, error);
	if (rc == 0 && engine_stats(runner_engine(survey->runner))->on_gpu) {
		rc = survey_limits(survey, &expected, error);
		if (rc == 0)
			rc = survey_gpu(survey, FIGURE_ENGINE_PINNED, &expected, error);
		if (rc == 0)
			rc = survey_gpu(survey, FIGURE_ENGINE, &expected, error);
	}
	workload_results_finish(&expected);
	return rc;
}
