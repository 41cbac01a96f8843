/* The part of a survey that goes through sockets. */
#include "measure/survey.h"

/* What every message should come back as, and from where. */
struct expectation {
	struct survey *survey;
	struct job job;
	const struct subject *subject;
};

static size_t endpoint_count(const struct socket_settings *socket)
{
	return socket->bind.count + socket->connect.count;
}

size_t survey_inputs(const struct settings *settings)
{
	return endpoint_count(&settings->input.socket);
}

/* A router answers on the connections that it reads from, and a file has no endpoint. */
static size_t output_count(const struct settings *settings)
{
	bool router = settings->input.socket.kind == SOCKET_ROUTER;
	return MAX(1,
		   endpoint_count(router ? &settings->input.socket : &settings->outputs[0].socket));
}

static struct load plan_load(const struct survey *survey)
{
	return (struct load){
		.records = survey->workload.in.bytes,
		.count = survey->message_records,
		.in_size = survey->workload.in_size,
		.out_size = survey->workload.out_size,
		.producers = survey->producers,
		.duration = survey->duration,
	};
}

/* The sockets' limit is set by the larger side. A filter's results may be few, whatever their size.
 */
static struct load plan_bare_load(const struct survey *survey)
{
	const struct transform *transform = engine_transform(runner_engine(survey->runner));
	struct load load = plan_load(survey);
	size_t out_size = transform_tap(transform, 0)->ratio * load.out_size;
	if (out_size > load.in_size) {
		load.records = survey->workload.out[0].bytes;
		load.in_size = out_size;
	}
	return load;
}

static void inspect(void *context, const void *results, size_t count)
{
	struct expectation *expected = context;
	survey_compare(expected->survey, 0, &expected->job.results[0], results, count);
}

static bool count_records(void *context, uint64_t *records)
{
	const struct expectation *expected = context;
	const struct transform *transform =
		engine_transform(runner_engine(expected->survey->runner));
	const struct step *first = transform->plan.groups[0].steps[0];
	if (!subject_count(expected->subject, records))
		return false;
	*records = *records * first->in->size / transform->in_size;
	return true;
}

static int expect_results(struct survey *survey, struct job *job, struct error *error)
{
	*job = survey->workload.jobs[0];
	job->count = survey->message_records;
	job->best_route = ROUTE_STAGED;
	runner_submit(survey->runner, job);
	int rc = runner_check(survey->runner, runner_wait(survey->runner), error);
	workload_free_results(&survey->workload, job);
	return rc;
}

static int measure_daemon(struct survey *survey, const char *const *overrides,
			  struct latency *latency, double *rate, struct error *error)
{
	const struct transform *transform = engine_transform(runner_engine(survey->runner));
	/* Results of windows answer no message. */
	bool answers = !transform_tap(transform, 0)->grows;
	struct subject subject;
	struct expectation expected = {survey, .subject = &subject};
	int rc = expect_results(survey, &expected.job, error);
	if (rc != 0)
		return rc;

	const struct subject_plan plan = {survey->source, survey->settings,
					  survey_inputs(survey->settings),
					  output_count(survey->settings), overrides};
	struct load load = plan_load(survey);
	rc = subject_start(&subject, &plan, error);
	if (rc == 0 && latency != NULL && answers) {
		load.count = MIN(load.count, SURVEY_LATENCY_RECORDS);
		load.duration /= 2;
		rc = load_latency(&load, &subject, latency, error);
	}
	load = plan_load(survey);
	/* The same message gives the same results only if no step remembers or counts others. */
	load.inspect =
		transform->plan.remembering == NULL && !transform->plan.keeps ? inspect : NULL;
	load.count_records = answers ? NULL : count_records;
	load.context = &expected;
	if (rc == 0)
		rc = load_rate(&load, &subject.inputs, &subject.outputs, rate, error);
	subject_stop(&subject);
	return rc;
}

int survey_trial(struct survey *survey, const char *const *overrides, double *rate,
		 struct error *error)
{
	return measure_daemon(survey, overrides, NULL, rate, error);
}

int survey_sockets(struct survey *survey, struct error *error)
{
	static const char *const as_set[] = {NULL};
	static const char *const on_cpu[] = {"engine.backend=cpu", "engine.threads=auto", NULL};

	survey->progress("bare sockets");
	struct endpoints lanes = {0};
	struct load load = plan_bare_load(survey);
	int rc = endpoints_pick(&lanes, MIN(survey->producers, SETTINGS_MAX_ENDPOINTS), error);
	if (rc == 0)
		rc = load_rate(&load, &lanes, NULL, &survey->rates[FIGURE_SOCKETS], error);
	endpoints_finish(&lanes);
	if (rc != 0)
		return rc;

	survey->progress("a daemon, from end to end");
	rc = measure_daemon(survey, as_set, &survey->latency, &survey->rates[FIGURE_END_TO_END],
			    error);
	if (rc != 0 || !engine_stats(runner_engine(survey->runner))->on_gpu)
		return rc;
	survey->progress("a daemon on the CPU, from end to end");
	return survey_trial(survey, on_cpu, &survey->rates[FIGURE_END_TO_END_CPU], error);
}
