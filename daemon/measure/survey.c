/* The part of a survey that needs no socket. */
#include "measure/survey.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "engine/gpu.h"
#include "layout/compare.h"
#include "measure/stages.h"

void survey_compare(struct survey *survey, const void *expected, const void *results, size_t count)
{
	const struct layout *layout = engine_transform(runner_engine(survey->runner))->out_layout;
	double difference = layout_compare(layout, expected, results, count).relative;
	double known = survey->difference;
	while (difference > known &&
	       !atomic_compare_exchange_weak(&survey->difference, &known, difference))
		continue;
}

static int survey_cpu(struct survey *survey, struct error *error)
{
	survey->progress("the CPU back end");
	struct settings on_cpu = *survey->settings;
	on_cpu.engine.backend = BACKEND_CPU;
	if (engine_stats(runner_engine(survey->runner))->on_gpu)
		on_cpu.engine.threads = SETTING_AUTO;
	struct runner *runner = NULL;
	int rc = runner_create(&on_cpu, &runner, error);
	if (rc == 0)
		rc = stages_engine(runner, &survey->workload, false, survey->duration,
				   &survey->rates[FIGURE_CPU], error);
	runner_destroy(runner);
	return rc;
}

static int survey_limits(struct survey *survey, struct error *error)
{
	const struct engine *engine = runner_engine(survey->runner);
	const struct workload *workload = &survey->workload;
	const struct device_list *devices = &survey->settings->engine.devices;
	survey->progress("the link and the kernel");
	struct gpu_limits limits = {0};
	int rc = gpu_measure(devices->count > 0 ? devices->ids[0] : 0, engine_transform(engine),
			     workload->in, workload->count, clock_seconds(survey->duration),
			     &limits, error);
	survey->rates[FIGURE_UPLOAD] = limits.upload;
	survey->rates[FIGURE_KERNEL] = limits.kernel;
	survey->rates[FIGURE_DEVICE_COPY] = limits.device_copy;
	survey->rates[FIGURE_DOWNLOAD] = limits.download;
	if (rc != 0)
		return rc;
	survey->progress("the copy into pinned memory");
	return stages_copy(workload, engine_stats(engine)->stage_width[STAGE_COPY_IN],
			   survey->duration / 4, &survey->rates[FIGURE_COPY], error);
}

static int survey_gpu(struct survey *survey, bool pinned, const void *expected, struct error *error)
{
	struct workload *workload = &survey->workload;
	survey->progress(pinned ? "the engine, from pinned memory" : "the engine");
	int rc =
		stages_engine(survey->runner, workload, pinned, survey->duration,
			      &survey->rates[pinned ? FIGURE_ENGINE_PINNED : FIGURE_ENGINE], error);
	survey_compare(survey, expected, workload->out, workload->count);
	return rc;
}

/* The CPU goes first: it has the right answers, and survives records that crash the transform. */
int survey_engine(struct survey *survey, struct error *error)
{
	int rc = survey_cpu(survey, error);
	if (rc != 0 || !engine_stats(runner_engine(survey->runner))->on_gpu)
		return rc;
	size_t size = survey->workload.count * survey->workload.out_size;
	void *expected = memcpy(memory_resize(NULL, 1, size), survey->workload.out, size);
	rc = survey_limits(survey, error);
	if (rc == 0)
		rc = survey_gpu(survey, true, expected, error);
	if (rc == 0)
		rc = survey_gpu(survey, false, expected, error);
	free(expected);
	return rc;
}
