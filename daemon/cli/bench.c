#include "base/clock.h"
#include "base/json.h"
#include "cli/commands.h"
#include "cli/sample.h"
#include "measure/survey.h"

static void progress(const char *doing UNUSED)
{
}

static enum exit_status run(const struct cli *cli)
{
	static const char *const names[FIGURE_COUNT] = {
		"sockets",     "copy",          "pcie_upload",   "kernel",
		"device_copy", "pcie_download", "engine_pinned", "engine",
		"cpu",         "end_to_end",    "end_to_end_cpu"};
	struct error error;
	struct workload workload = {0};
	struct sample sample = {0};
	struct survey survey = {&cli->settings, .workload = &workload, .duration = NS_PER_S,
				.progress = progress};
	int rc = cli_option_time(cli, "seconds", &survey.duration, &error);
	if (rc == 0)
		rc = runner_create(&cli->settings, &survey.runner, &error);
	if (rc != 0)
		return cli_fail_by_code(rc, &error);
	const struct transform *transform = engine_transform(runner_engine(survey.runner));
	rc = sample_load(cli, transform, 8 * MIB, &sample, &error);
	if (rc == 0)
		rc = workload_init(&workload, transform, sample.records, sample.count, &error);
	if (rc == 0)
		rc = survey_engine(&survey, &error);
	json_t *stages = json_object();
	for (int i = 0; i < FIGURE_COUNT; i++)
		if (survey.rates[i] > 0)
			json_object_set_new(
				stages, names[i],
				json_pack("{sf}", "records_per_second", survey.rates[i]));
	json_print(json_pack("{so sf}", "stages", stages, "difference", MIN(survey.difference, 1)));
	workload_finish(&workload);
	sample_finish(&sample);
	runner_destroy(survey.runner);
	return rc == 0 ? STATUS_DONE : cli_fail_by_code(rc, &error);
}

const struct cli_command command_bench = {
	.name = "bench",
	.summary = "Measure this transform on this machine against its limits",
	.examples = "structpipe bench",
	.options = {{"json", NULL, "print JSON"},
		    {"seconds", "TIME", "for each measurement (1)"},
		    SAMPLE_OPTIONS},
	.run = run,
};
