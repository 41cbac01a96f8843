#include "measure.h"

#include <stdlib.h>

#include "check.h"
#include "data.h"

/* Variants differ a thousandfold in speed, so each gets a share of time, not of work. */
#define RUN_LIMIT_S 0.016
#define TOTAL_S 0.040
#define MIN_RUNS 3
#define MAX_HALVINGS 6

/* The runs are queued back to back, so that the GPU does not wait for the host between them. */
static int time_runs(const struct variant *variant, const struct job *job, unsigned runs,
		     double seconds[], struct error *error)
{
	const struct rig *rig = job->rig;
	CHECK_CUDA(cudaEventRecord(rig->marks[0], rig->stream));
	for (unsigned i = 0; i < runs; i++) {
		int status = variant->run(job, error);
		if (status < 0)
			return status;
		CHECK_CUDA(cudaEventRecord(rig->marks[i + 1], rig->stream));
	}
	CHECK_CUDA(cudaStreamSynchronize(rig->stream));
	for (unsigned i = 0; i < runs; i++) {
		float ms;
		CHECK_CUDA(cudaEventElapsedTime(&ms, rig->marks[i], rig->marks[i + 1]));
		seconds[i] = ms * 1e-3;
	}
	return 0;
}

/* Doubles job->count from a small start while runs stay short, and gives the last run's time. */
static int warm_up(const struct variant *variant, struct job *job, double *seconds,
		   struct error *error)
{
	size_t full = job->count, granule = job->workload->granule;
	for (int halvings = MAX_HALVINGS;; halvings--) {
		job->count = MAX((full >> halvings) / granule, 1) * granule;
		int status = time_runs(variant, job, 1, seconds, error);
		/* One slow run may only have loaded the code, or met a hiccup. */
		if (status == 0 && halvings > 0 && 2 * *seconds > RUN_LIMIT_S)
			status = time_runs(variant, job, 1, seconds, error);
		if (status < 0 || halvings == 0 || 2 * *seconds > RUN_LIMIT_S)
			return status;
	}
}

/* Whatever a variant might write, so that nothing passes on an earlier run's output. */
static int poison(const struct job *job, struct error *error)
{
	const struct buffers *own = &job->rig->buffers[job->memory];
	const struct buffers *scratch = &job->rig->buffers[MEMORY_RESIDENT];
	size_t size = job->count * MAX(job->workload->in_size, job->workload->out_size);
	char *written[] = {own->out, own->planes_in, own->planes_out, scratch->planes_in,
			   scratch->planes_out};
	for (size_t i = 0; i < ARRAY_LENGTH(written); i++)
		CHECK_CUDA(data_fill(written[i], size, DATA_POISON, job->rig->stream));
	return 0;
}

static int compare_seconds(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;
	return (a > b) - (a < b);
}

int measure(const struct variant *variant, struct job job, struct result *result,
	    struct error *error)
{
	double seconds[RIG_MAX_RUNS];
	int status = warm_up(variant, &job, &seconds[0], error);
	if (status < 0)
		return status;
	/* Odd, so that the median is a run. */
	unsigned runs = (unsigned)MAX(MIN(TOTAL_S / seconds[0], RIG_MAX_RUNS), MIN_RUNS) | 1;

	status = poison(&job, error);
	if (status == 0 && variant->prepare != NULL)
		status = variant->prepare(&job, error);
	if (status == 0)
		status = time_runs(variant, &job, runs, seconds, error);
	if (status == 0)
		status = variant->check(&job, error);
	if (status < 0)
		return status;

	qsort(seconds, runs, sizeof(seconds[0]), compare_seconds);
	*result = (struct result){
		.outcome = OUTCOME_MEASURED,
		.records = job.count,
		.runs = runs,
		.median_s = seconds[runs / 2],
		.fastest_s = seconds[0],
		.slowest_s = seconds[runs - 1],
	};
	return 0;
}
