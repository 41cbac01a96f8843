#include "worker.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "check.h"
#include "measure.h"
#include "settings/settings.h"

/* Compiling takes longer than measuring, so every workload's kernel gets a thread. */
struct build {
	const struct workload *workload;
	int device;
	pthread_t thread;
	bool started;
	struct transform *transform;
	struct cuda_kernel *kernel; /* NULL if error says why. */
	struct error error;
};

static void *build_kernel(void *argument)
{
	struct build *build = argument;
	char define[64];
	snprintf(define, sizeof(define), "transform.define=RECORD_BYTES=%d",
		 build->workload->record_bytes);
	const char *overrides[] = {build->workload->source, define};
	struct settings_source source = {
		.overrides = overrides,
		.override_count = build->workload->record_bytes != 0 ? 2 : 1,
	};

	struct settings settings;
	if (settings_load(&settings, &source, &build->error) < 0)
		return NULL;
	struct cuda_kernel *kernel;
	if (transform_load(&settings.transform, &build->transform, &build->error) == 0 &&
	    cuda_kernel_load(build->transform, build->device, &kernel, &build->error) == 0)
		build->kernel = kernel;
	settings_finish(&settings);
	return NULL;
}

static void builds_start(struct build builds[WORKLOAD_COUNT], const struct bench_plan *plan)
{
	for (size_t i = 0; i < WORKLOAD_COUNT; i++) {
		if (plan->results[i][MEMORY_RESIDENT][VARIANT_STRUCTPIPE].outcome !=
			    OUTCOME_PENDING &&
		    plan->results[i][MEMORY_PINNED][VARIANT_STRUCTPIPE].outcome != OUTCOME_PENDING)
			continue;
		struct build *build = &builds[i];
		build->workload = workload_at(i);
		build->device = plan->device;
		int code = pthread_create(&build->thread, NULL, build_kernel, build);
		build->started = code == 0;
		if (!build->started)
			error_format(&build->error, "cannot start a thread: %s", strerror(code));
	}
}

static void builds_wait(struct build builds[WORKLOAD_COUNT])
{
	for (size_t i = 0; i < WORKLOAD_COUNT; i++)
		if (builds[i].started)
			pthread_join(builds[i].thread, NULL);
}

static int open_card(struct bench_plan *plan, struct error *error)
{
	struct cudaDeviceProp properties;
	CHECK_CUDA(cudaSetDevice(plan->device));
	CHECK_CUDA(cudaGetDeviceProperties(&properties, plan->device));
	CHECK_CUDA(cudaRuntimeGetVersion(&plan->runtime_version));
	snprintf(plan->card, sizeof(plan->card), "%s", properties.name);
	plan->sm = 10 * properties.major + properties.minor;
	return 0;
}

/* Also clears an error that is not sticky, which the next launch would take for its own. */
static bool gpu_recovers(void)
{
	(void)cudaGetLastError();
	return cudaDeviceSynchronize() == cudaSuccess;
}

/* False if the GPU is lost. */
static bool run_workload(struct bench_plan *plan, const struct rig *rig, size_t index,
			 const struct build *build)
{
	struct job job = {.rig = rig, .workload = workload_at(index), .kernel = build->kernel};
	struct error error;
	bool prepared = rig_prepare(rig, plan, job.workload, &error) == 0;

	for (job.memory = 0; job.memory < MEMORY_COUNT; job.memory++) {
		job.count = plan_records(plan, job.workload, job.memory);
		for (int kind = 0; kind < VARIANT_COUNT; kind++) {
			struct result *result = &plan->results[index][job.memory][kind];
			if (result->outcome != OUTCOME_PENDING)
				continue;
			plan->running = result;
			if (!prepared) {
				result_fail(result, error.text);
			} else if (kind == VARIANT_STRUCTPIPE && build->kernel == NULL) {
				result_fail(result, build->error.text);
			} else if (measure(&variants[kind], job, result, &error) < 0) {
				result_fail(result, error.text);
				if (!gpu_recovers())
					return false;
			}
			plan->running = NULL;
		}
	}
	return gpu_recovers();
}

int worker_run(struct bench_plan *plan, struct error *error)
{
	int status = open_card(plan, error);
	if (status < 0)
		return status;

	static struct build builds[WORKLOAD_COUNT];
	struct rig rig;
	builds_start(builds, plan);
	status = rig_init(&rig, plan, error);
	builds_wait(builds);
	if (status < 0)
		return status;

	for (size_t i = 0; i < WORKLOAD_COUNT; i++)
		if (plan_workload_pending(plan, i) && !run_workload(plan, &rig, i, &builds[i]))
			break;
	return 0;
}
