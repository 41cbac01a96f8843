#include "cli/survey_options.h"

#include "base/clock.h"
#include "base/log.h"

#define MESSAGE_BYTES (1280 * KIB)
#define SAMPLE_BYTES (8 * MIB)
#define MAX_PRODUCERS 64
#define SUSPECT_DIFFERENCE 1e-3

static void say_progress(const char *doing)
{
	log_info("measuring %s", doing);
}

static int load_workload(struct survey *survey, const struct cli *cli, struct error *error)
{
	const struct transform *transform = engine_transform(runner_engine(survey->runner));
	bool as_it_is = workload_is_timed(transform) && cli_option(cli, "input") != NULL;
	struct sample sample = {0};
	int rc = sample_load(cli, transform, as_it_is ? WORKLOAD_TIMED_BYTES : SAMPLE_BYTES,
			     &sample, error);
	if (rc == 0)
		rc = workload_init(&survey->workload, transform, sample.records, sample.count,
				   error);
	sample_finish(&sample);
	if (rc != 0)
		return rc;
	uint64_t records =
		MAX(1, MIN(MESSAGE_BYTES / transform->plan.record_bytes, survey->workload.count));
	rc = cli_option_count(cli, "records", 1, survey->workload.count, &records, error);
	survey->message_records = records;
	return rc;
}

int survey_open(struct survey *survey, const struct cli *cli, struct error *error)
{
	*survey = (struct survey){
		.source = &cli->source,
		.settings = &cli->settings,
		.duration = NS_PER_S,
		.progress = say_progress,
	};
	uint64_t producers = survey_inputs(&cli->settings);
	int rc = cli_option_count(cli, "producers", 1, MAX_PRODUCERS, &producers, error);
	survey->producers = producers;
	if (rc == 0)
		rc = cli_option_time(cli, "seconds", &survey->duration, error);
	if (rc == 0)
		rc = runner_create(&cli->settings, &survey->runner, error);
	return rc != 0 ? rc : load_workload(survey, cli, error);
}

void survey_close(struct survey *survey)
{
	if (survey->difference > SUSPECT_DIFFERENCE)
		log_warning("results differed between runs or back ends by a relative %.3g; "
			    "structpipe check says more",
			    (double)survey->difference);
	runner_destroy(survey->runner);
	workload_finish(&survey->workload);
}
