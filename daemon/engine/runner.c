#include "engine/runner.h"

#include <errno.h>
#include <stdlib.h>

#include "base/handle.h"
#include "base/memory.h"

struct runner {
	uv_loop_t loop;
	struct engine *engine;
	STAILQ_HEAD(, job) done; /* The engine has finished with their links. */
	size_t outstanding;
};

static void on_job_done(void *context, struct job *job)
{
	struct runner *runner = context;
	STAILQ_INSERT_TAIL(&runner->done, job, link);
}

int runner_create(const struct settings *settings, struct runner **created, struct error *error)
{
	struct transform *transform = NULL;
	if (transform_load(&settings->transform, &transform, error) != 0)
		return -EINVAL;
	struct runner *runner = memory_alloc(1, sizeof(*runner));
	REQUIRE(uv_loop_init(&runner->loop) == 0);
	STAILQ_INIT(&runner->done);
	const struct engine_config config = {&runner->loop, settings, false};
	int rc = engine_create(&config, transform, &runner->engine, error);
	if (rc != 0) {
		runner_destroy(runner);
		return rc;
	}
	engine_hurry(runner->engine);
	*created = runner;
	return 0;
}

static void destroy_engine(void *engine)
{
	engine_destroy(engine);
}

void runner_destroy(struct runner *runner)
{
	if (runner == NULL)
		return;
	if (runner->engine != NULL)
		engine_stop(runner->engine, destroy_engine, runner->engine);
	handle_finish_loop(&runner->loop);
	free(runner);
}

struct engine *runner_engine(struct runner *runner)
{
	return runner->engine;
}

void runner_submit(struct runner *runner, struct job *job)
{
	runner->outstanding++;
	engine_submit(runner->engine, job, on_job_done, runner);
	engine_flush(runner->engine);
}

struct job *runner_wait(struct runner *runner)
{
	if (runner->outstanding == 0)
		return NULL;
	while (STAILQ_EMPTY(&runner->done))
		uv_run(&runner->loop, UV_RUN_ONCE);
	struct job *job = STAILQ_FIRST(&runner->done);
	STAILQ_REMOVE_HEAD(&runner->done, link);
	runner->outstanding--;
	return job;
}

int runner_check(const struct runner *runner, const struct job *job, struct error *error)
{
	if (job->fault == 0)
		return 0;
	return error_set(error, EIO, "%s",
			 job_describe_fault(job, engine_transform(runner->engine)).text);
}
