/* Takes the place of cuda_kernel.c: a launch runs the CPU's build of the transform on a stream. */
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/guard.h"
#include "base/memory.h"
#include "engine/cuda/cuda_kernel.h"
#include "tests/simulated_gpu/address_space.h"
#include "tests/simulated_gpu/device.h"
#include "tests/simulated_gpu/scenario.h"
#include "tests/simulated_gpu/stream.h"

#define HANG_POLL_US 2000

const char cuda_kernel_backend_name[] = "simulated";

static atomic_size_t launches;

struct cuda_kernel {
	const struct transform *transform;
	const void *params;
	int device;
};

struct call {
	const struct transform *transform;
	const struct group *group;
	const void *params;
	struct kernel_launch launch;
	uint64_t *labels;
	struct cells_launch cells;
	size_t number;
	void *between[2]; /* A result that one step of the group hands to the next. */
};

int cuda_kernel_load(const struct transform *transform, int device, struct cuda_kernel **loaded,
		     struct error *error UNUSED)
{
	cudaSetDevice(device);
	*loaded = memory_alloc(1, sizeof(**loaded));
	**loaded = (struct cuda_kernel){transform, transform->params, device};
	return 0;
}

cudaError_t cuda_kernel_derive(const struct cuda_kernel *base, const void *params,
			       size_t size UNUSED, struct cuda_kernel **derived)
{
	*derived = memory_alloc(1, sizeof(**derived));
	**derived = (struct cuda_kernel){base->transform, params, base->device};
	return cudaSuccess;
}

void cuda_kernel_destroy(struct cuda_kernel *kernel)
{
	free(kernel);
}

static void *resolve_records(const void *address, size_t count, size_t size)
{
	void *records = address_space_resolve(address, count * size);
	REQUIRE((uintptr_t)records % MIN(size & -size, 16) == 0);
	return records;
}

static size_t result_size(const struct group *group)
{
	const struct step *last = group->steps[group->step_count - 1];
	return last->keeping.kind == KEEPS_BINS ? last->keeping.mark_size : last->out->size;
}

/* Turns the device's addresses into the host's. */
static void resolve(struct call *call)
{
	const struct transform *transform = call->transform;
	const struct step *step = call->group->steps[0];
	struct kernel_launch *launch = &call->launch;
	size_t past = step->history * step->in->size;
	size_t calls = launch->count * step->each;
	launch->in = (char *)resolve_records((const char *)launch->in - past,
					     step->history + (launch->count - 1) * step->stride + 1,
					     step->in->size) +
		     past;
	if (step->keeping.kind != KEEPS_WINDOWS)
		launch->out = resolve_records(launch->out, calls, result_size(call->group));
	if (call->group->filters)
		launch->keep = address_space_resolve(launch->keep, calls);
	launch->run_count = MAX(launch->run_count, 1);
	if (launch->params == NULL)
		launch->params = call->params;
	else
		launch->params = address_space_resolve(launch->params,
						       launch->run_count * transform->params_size);
	if (launch->run_count == 1)
		launch->run_ends = &launch->count;
	else
		launch->run_ends = address_space_resolve(launch->run_ends,
							 launch->run_count * sizeof(unsigned));
	REQUIRE(launch->run_ends[launch->run_count - 1] == launch->count);
}

/* Takes one of the first step's results through the others, as a thread of a kernel does. */
static bool finish_call(const struct call *call, const void *result, void *out, const void *params,
			uint64_t position)
{
	const struct group *group = call->group;
	uint8_t kept = 1;
	for (size_t i = 1; kept && i < group->step_count; i++) {
		void *to = i + 1 == group->step_count ? out : call->between[i % 2];
		group->steps[i]->code->run(result, to, &kept, 1, params, position);
		result = to;
	}
	return kept;
}

static void run_records(const struct call *call, size_t first, size_t count, const void *params)
{
	const struct kernel_launch *launch = &call->launch;
	const struct group *group = call->group;
	const struct step *step = group->steps[0];
	uint64_t position = ((uint64_t)launch->position_high << 32 | launch->position_low) +
			    first * step->stride;
	char *out = (char *)launch->out + first * step->each * result_size(group);
	uint8_t *keep = group->filters ? launch->keep + first * step->each : NULL;
	const char *in = (const char *)launch->in + first * step->stride * step->in->size;
	if (group->step_count == 1) {
		step->code->run(in, out, keep, count, params, position);
		return;
	}
	size_t calls = count * step->each;
	char *results = memory_alloc(calls + 1, step->out->size);
	step->code->run(in, results, keep, count, params, position);
	for (size_t i = 0; i < calls; i++) {
		bool kept = (keep == NULL || step->form != STEP_FILTER || keep[i]) &&
			    finish_call(call, results + i * step->out->size,
					out + i * result_size(group), params,
					position / step->stride * step->each + i);
		if (keep != NULL)
			keep[i] = kept;
	}
	free(results);
}

static void transform_runs(void *argument)
{
	const struct call *call = argument;
	const struct kernel_launch *launch = &call->launch;
	const char *params = launch->params;
	for (size_t run = 0, first = 0; run < launch->run_count; first = launch->run_ends[run++])
		run_records(call, first, launch->run_ends[run] - first,
			    params != NULL ? params + run * call->transform->params_size : NULL);
}

/* In the order given, and so without merging. */
static void update_cells(void *argument)
{
	const struct call *call = argument;
	const struct kernel_launch *launch = &call->launch;
	const struct step *step = call->group->steps[0];
	size_t size = keeping_value_size(&step->keeping);
	const unsigned *records =
		address_space_resolve(call->cells.records, call->cells.count * sizeof(unsigned));
	const unsigned *entries =
		address_space_resolve(call->cells.entries, call->cells.count * sizeof(unsigned));
	for (size_t at = 0; at < call->cells.count; at++) {
		unsigned record = records[at] & ~CELLS_EXPIRED;
		void *value = address_space_resolve((char *)call->cells.values + entries[at] * size,
						    size);
		if (records[at] & CELLS_EXPIRED)
			memset(value, 0, size);
		size_t run = 0;
		while (record >= launch->run_ends[run])
			run++;
		step->code->visit(&(struct structpipe_visits){
			launch->in, launch->out, launch->keep, 0,
			(uint64_t)launch->position_high << 32 | launch->position_low,
			launch->params != NULL
				? (const char *)launch->params + run * call->transform->params_size
				: NULL,
			&record, &value, 1});
	}
}

static void spoil_results(const struct call *call)
{
	unsigned char *out = call->launch.out;
	for (size_t i = 0; i < call->launch.count * call->group->steps[0]->each; i++)
		out[i * result_size(call->group)] ^= 1;
}

static void run_kernel(void *argument)
{
	struct call *call = argument;
	while (call->number == scenario.hang &&
	       (scenario.until == NULL || access(scenario.until, F_OK) != 0))
		usleep(HANG_POLL_US);
	resolve(call);
	size_t widest = call->group->step_count > 1 ? call->group->widest : 1;
	call->between[0] = memory_alloc(2, widest);
	call->between[1] = (char *)call->between[0] + widest;
	if (call->number == scenario.fault ||
	    guard_run(call->cells.count > 0 ? update_cells : transform_runs, call) != GUARD_OK)
		device_fail();
	else if (call->number == scenario.wrong)
		spoil_results(call);
	free(call->between[0]);
}

cudaError_t cuda_kernel_launch(const struct cuda_kernel *kernel, size_t group,
			       struct kernel_launch launch, bool on_host UNUSED,
			       cudaStream_t stream)
{
	REQUIRE(kernel->device == device_current());
	struct call call = {kernel->transform, &kernel->transform->plan.groups[group],
			    kernel->params, launch, .number = ++launches};
	stream_enqueue(stream, run_kernel, &call, sizeof(call));
	return device_status();
}

static void run_mending(void *argument)
{
	const struct call *call = argument;
	size_t count = call->launch.count;
	call->transform->mend_input(
		resolve_records(call->launch.in, count, call->transform->in_size), count);
}

cudaError_t cuda_kernel_mend(const struct cuda_kernel *kernel, void *records, size_t count,
			     cudaStream_t stream)
{
	struct call call = {kernel->transform, .launch = {records, .count = (unsigned)count}};
	if (kernel->transform->mend_input != NULL)
		stream_enqueue(stream, run_mending, &call, sizeof(call));
	return device_status();
}

static void run_labelling(void *argument)
{
	struct call *call = argument;
	const struct step *step = call->group->steps[0];
	size_t size = call->launch.count * step->keeping.label_words * sizeof(uint64_t);
	resolve(call);
	step->code->label(call->launch.in, address_space_resolve(call->labels, size),
			  call->launch.count);
}

cudaError_t cuda_kernel_label(const struct cuda_kernel *kernel, size_t group,
			      struct kernel_launch launch, uint64_t *labels, cudaStream_t stream)
{
	struct call call = {kernel->transform, &kernel->transform->plan.groups[group],
			    kernel->params, launch, .labels = labels};
	stream_enqueue(stream, run_labelling, &call, sizeof(call));
	return device_status();
}

cudaError_t cuda_kernel_update(const struct cuda_kernel *kernel, size_t group,
			       struct kernel_launch launch, struct cells_launch cells,
			       cudaStream_t stream)
{
	struct call call = {kernel->transform, &kernel->transform->plan.groups[group],
			    kernel->params,    launch,
			    .cells = cells,    .number = ++launches};
	stream_enqueue(stream, run_kernel, &call, sizeof(call));
	return device_status();
}
