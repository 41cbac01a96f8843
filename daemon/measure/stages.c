#include "measure/stages.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

#define COPY_BYTES MIB

struct copier {
	pthread_t thread;
	const unsigned char *from;
	size_t size;
	unsigned char *to; /* COPY_BYTES. */
	uint64_t duration;
	double bytes_per_second;
};

static void *run_copier(void *argument)
{
	struct copier *copier = argument;
	memset(copier->to, 0, COPY_BYTES);
	uint64_t start = clock_now();
	uint64_t elapsed = 0;
	size_t copied = 0;
	do {
		size_t at = copied % copier->size;
		size_t size = MIN(COPY_BYTES, copier->size - at);
		memcpy(copier->to, copier->from + at, size);
		copied += size;
	} while ((elapsed = clock_now() - start) < copier->duration);
	copier->bytes_per_second = (double)copied / clock_seconds(elapsed);
	return NULL;
}

int stages_copy(const struct workload *workload, size_t threads, uint64_t duration, double *rate,
		struct error *error)
{
	size_t share = MAX(workload->count * workload->in_size / threads, 1);
	unsigned char *targets = memory_map(threads * COPY_BYTES);
	if (targets == NULL)
		return error_set(error, ENOMEM, "no memory to copy into");
	struct copier *copiers = memory_alloc(threads, sizeof(*copiers));
	for (size_t i = 0; i < threads; i++) {
		copiers[i] = (struct copier){
			.from = workload->in.bytes + (share > 1 ? i * share : 0),
			.size = share,
			.to = targets + i * COPY_BYTES,
			.duration = duration,
		};
		REQUIRE(pthread_create(&copiers[i].thread, NULL, run_copier, &copiers[i]) == 0);
	}
	*rate = 0;
	for (size_t i = 0; i < threads; i++) {
		pthread_join(copiers[i].thread, NULL);
		*rate += copiers[i].bytes_per_second / (double)workload->in_size;
	}
	free(copiers);
	memory_unmap(targets, threads * COPY_BYTES);
	return 0;
}

static void resubmit(struct runner *runner, const struct workload *workload, struct job *job)
{
	workload_free_results(workload, job);
	runner_submit(runner, job);
}

/* Each job goes round until the time is up, and at least once. The clock covers filling and
 * emptying the engine, so the rate errs on the low side. */
static int cycle(struct runner *runner, struct workload *workload, uint64_t duration, double *rate,
		 struct error *error)
{
	uint64_t start = clock_now();
	for (size_t i = 0; i < ARRAY_LENGTH(workload->jobs); i++)
		resubmit(runner, workload, &workload->jobs[i]);
	size_t records = 0;
	int rc = 0;
	for (struct job *job; (job = runner_wait(runner)) != NULL;) {
		records += job->count;
		if (rc == 0)
			rc = runner_check(runner, job, error);
		if (rc == 0 && clock_now() - start < duration)
			resubmit(runner, workload, job);
	}
	*rate = (double)records / clock_seconds(clock_now() - start);
	return rc;
}

static int run_jobs(struct runner *runner, struct workload *workload, uint64_t duration,
		    double *rate, struct workload_results *results, struct error *error)
{
	const struct transform *transform = engine_transform(runner_engine(runner));
	/* Where results depend on what came before, only the first round's can be compared. */
	bool first_counts = transform->plan.remembering != NULL || transform->plan.keeps;
	int rc = cycle(runner, workload, 0, rate, error); /* To warm up. */
	if (rc == 0 && first_counts)
		workload_copy_results(workload, transform, results);
	memset(workload->out[0].bytes, 0xff, workload->out[0].size);
	if (rc == 0)
		rc = cycle(runner, workload, duration, rate, error);
	if (rc == 0 && !first_counts)
		workload_copy_results(workload, transform, results);
	for (size_t i = 0; i < ARRAY_LENGTH(workload->jobs); i++)
		workload_free_results(workload, &workload->jobs[i]);
	return rc;
}

int stages_engine(struct runner *runner, struct workload *workload, bool pinned, uint64_t duration,
		  double *rate, struct workload_results *results, struct error *error)
{
	*results = (struct workload_results){0};
	for (size_t i = 0; i < WORKLOAD_JOBS; i++)
		workload->jobs[i].best_route = pinned ? ROUTE_DIRECT : ROUTE_STAGED;
	if (!pinned)
		return run_jobs(runner, workload, duration, rate, results, error);
	struct engine *engine = runner_engine(runner);
	int rc = engine_pin(engine, workload->in.bytes, workload->in.size, error);
	if (rc != 0)
		return rc;
	rc = engine_pin(engine, workload->out[0].bytes, workload->out[0].size, error);
	if (rc == 0) {
		rc = run_jobs(runner, workload, duration, rate, results, error);
		engine_unpin(engine, workload->out[0].bytes);
	}
	engine_unpin(engine, workload->in.bytes);
	return rc;
}
