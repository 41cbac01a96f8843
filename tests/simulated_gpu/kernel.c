/* Takes the place of cuda_kernel.c: a launch runs the CPU's build of the transform on a stream. */
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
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

struct cuda_kernel {
	const struct transform *transform;
	int device;
};

struct call {
	const struct transform *transform;
	struct kernel_launch launch;
	size_t number;
};

int cuda_kernel_load(const struct transform *transform, int device, struct cuda_kernel **loaded,
		     struct error *error UNUSED)
{
	cudaSetDevice(device);
	*loaded = memory_alloc(1, sizeof(**loaded));
	**loaded = (struct cuda_kernel){transform, device};
	return 0;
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

/* Turns the device's addresses into the host's. */
static void resolve(struct kernel_launch *launch, const struct transform *transform)
{
	launch->in = resolve_records(launch->in, launch->count, transform->in_size);
	launch->out = resolve_records(launch->out, launch->count, transform->out_size);
	if (transform->form == TRANSFORM_FILTER)
		launch->keep = address_space_resolve(launch->keep, launch->count);
	launch->run_count = MAX(launch->run_count, 1);
	if (launch->params == NULL)
		launch->params = transform->params;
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

static void transform_runs(void *argument)
{
	const struct call *call = argument;
	const struct transform *transform = call->transform;
	const struct kernel_launch *launch = &call->launch;
	const char *params = launch->params;
	for (size_t run = 0, first = 0; run < launch->run_count; first = launch->run_ends[run++])
		transform->run((const char *)launch->in + first * transform->in_size,
			       (char *)launch->out + first * transform->out_size,
			       launch->keep != NULL ? launch->keep + first : NULL,
			       launch->run_ends[run] - first,
			       params != NULL ? params + run * transform->params_size : NULL);
}

static void spoil_results(const struct call *call)
{
	unsigned char *out = call->launch.out;
	for (size_t i = 0; i < call->launch.count; i++)
		out[i * call->transform->out_size] ^= 1;
}

static void run_kernel(void *argument)
{
	struct call *call = argument;
	while (call->number == scenario.hang &&
	       (scenario.until == NULL || access(scenario.until, F_OK) != 0))
		usleep(HANG_POLL_US);
	resolve(&call->launch, call->transform);
	if (call->number == scenario.fault || guard_run(transform_runs, call) != GUARD_OK)
		device_fail();
	else if (call->number == scenario.wrong)
		spoil_results(call);
}

cudaError_t cuda_kernel_launch(const struct cuda_kernel *kernel, struct kernel_launch launch,
			       bool on_host UNUSED, cudaStream_t stream)
{
	static atomic_size_t launches;
	REQUIRE(kernel->device == device_current());
	struct call call = {kernel->transform, launch, ++launches};
	stream_enqueue(stream, run_kernel, &call, sizeof(call));
	return device_status();
}
