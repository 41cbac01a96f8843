#include <string.h>

#include "base/clock.h"
#include "engine/cuda/cuda_buffer.h"
#include "engine/cuda/cuda_check.h"
#include "engine/cuda/cuda_kernel.h"
#include "engine/gpu.h"

static int count_devices(struct gpu_info *info, int *count, struct error *error)
{
	cudaError_t status = cudaDriverGetVersion(&info->driver_version);
	if (status == cudaSuccess && info->driver_version == 0)
		return error_set(error, ENODEV, "no NVIDIA driver is installed");
	info->runtime_version = CUDART_VERSION;
	if (status == cudaSuccess)
		status = cudaGetDeviceCount(count);
	if (status == cudaErrorInsufficientDriver)
		return error_set(error, ENODEV,
				 "the NVIDIA driver is for CUDA %d, and this build needs CUDA %d",
				 info->driver_version / 1000, CUDART_VERSION / 1000);
	return cuda_check(status, "list the GPUs", error) != 0 ? -ENODEV : 0;
}

static int check_device(int id, int count, struct cudaDeviceProp *properties, struct error *error)
{
	if (id >= count)
		return error_set(error, ENODEV,
				 "engine.devices names GPU %d, but the last one is %d", id,
				 count - 1);
	if (cuda_check(cudaGetDeviceProperties(properties, id), "query the GPU", error) != 0)
		return -ENODEV;
	if (!properties->hostRegisterSupported || !properties->canMapHostMemory)
		return error_set(error, ENODEV, "GPU %d cannot address pinned host memory", id);
	return 0;
}

int gpu_find(const struct device_list *wanted, struct gpu_info *info, struct error *error)
{
	*info = (struct gpu_info){.devices = *wanted};
	int count = 0;
	int rc = count_devices(info, &count, error);
	for (int id = 0; wanted->count == 0 && id < MIN(count, SETTINGS_MAX_DEVICES); id++)
		info->devices.ids[info->devices.count++] = id;

	struct cudaDeviceProp properties = {0};
	for (size_t i = info->devices.count; rc == 0 && i-- > 0;)
		rc = check_device(info->devices.ids[i], count, &properties, error);
	memcpy(info->name, properties.name, sizeof(info->name));
	info->sm = 10 * properties.major + properties.minor;
	info->memory = properties.totalGlobalMem;
	return rc;
}

struct probe {
	struct cuda_kernel *kernel;
	struct cuda_buffer in, out, keep;
	void *scratch;
	cudaStream_t downward;
	size_t count, result_bytes;
};

typedef cudaError_t probe_fn(const struct probe *probe);

static cudaError_t move_up(const struct probe *probe)
{
	return cudaMemcpyAsync(probe->in.device, probe->in.host, probe->in.size,
			       cudaMemcpyHostToDevice, NULL);
}

static cudaError_t run_kernel(const struct probe *probe)
{
	struct kernel_launch launch = {probe->in.device, probe->out.device, probe->keep.device,
				       .count = (unsigned)probe->count};
	return cuda_kernel_launch(probe->kernel, 0, launch, false, NULL);
}

static cudaError_t move_down(const struct probe *probe)
{
	return cudaMemcpyAsync(probe->out.host, probe->out.device, probe->result_bytes,
			       cudaMemcpyDeviceToHost, probe->downward);
}

static cudaError_t move_both_ways(const struct probe *probe)
{
	CUDA_TRY(move_up(probe));
	return move_down(probe);
}

static cudaError_t copy_on_device(const struct probe *probe)
{
	const struct cuda_buffer *from =
		probe->in.size > probe->out.size ? &probe->in : &probe->out;
	return cudaMemcpyAsync(probe->scratch, from->device, (probe->in.size + probe->out.size) / 2,
			       cudaMemcpyDeviceToDevice, NULL);
}

static cudaError_t wait_for_both(const struct probe *probe)
{
	CUDA_TRY(cudaStreamSynchronize(NULL));
	return cudaStreamSynchronize(probe->downward);
}

/* Rounds double in length, so that the waits between them come to count for nothing. */
static cudaError_t time_probe(const struct probe *probe, probe_fn *work, double seconds,
			      double *rate)
{
	CUDA_TRY(work(probe));
	CUDA_TRY(wait_for_both(probe));
	double elapsed = 0;
	for (size_t repeats = 1; repeats == 1 || elapsed < seconds / 3; repeats *= 2) {
		uint64_t start = clock_now();
		for (size_t i = 0; i < repeats; i++)
			CUDA_TRY(work(probe));
		CUDA_TRY(wait_for_both(probe));
		elapsed = clock_seconds(clock_now() - start);
		*rate = (double)(repeats * probe->count) / elapsed;
	}
	return cudaSuccess;
}

static bool is_one_kernel(const struct plan *plan)
{
	const struct group *group = plan->groups;
	return plan->group_count == 1 && !plan->keeps && plan->remembering == NULL &&
	       plan->taps[0] == group->out;
}

static cudaError_t measure(struct probe *probe, const struct transform *transform,
			   const void *records, double seconds, struct gpu_limits *limits)
{
	size_t in = probe->count * transform->in_size;
	size_t calls = transform_most_results(transform, 0, probe->count);
	size_t out = MAX(calls * transform->out_size, probe->result_bytes);
	CUDA_TRY(cuda_buffer_init(&probe->in, in, in));
	CUDA_TRY(cuda_buffer_init(&probe->out, out, out));
	CUDA_TRY(cuda_buffer_init(&probe->keep, 0, transform->plan.groups[0].filters ? calls : 0));
	CUDA_TRY(cudaMalloc(&probe->scratch, (probe->in.size + probe->out.size) / 2));
	CUDA_TRY(cudaStreamCreateWithFlags(&probe->downward, cudaStreamNonBlocking));
	memcpy(probe->in.host, records, probe->in.size);
	CUDA_TRY(time_probe(probe, move_up, seconds / 4, &limits->upload));
	CUDA_TRY(time_probe(probe, move_down, seconds / 4, &limits->download));
	CUDA_TRY(time_probe(probe, move_both_ways, seconds / 4, &limits->both_ways));
	if (!is_one_kernel(&transform->plan))
		return cudaSuccess;
	CUDA_TRY(time_probe(probe, run_kernel, seconds / 4, &limits->kernel));
	return time_probe(probe, copy_on_device, seconds / 4, &limits->device_copy);
}

int gpu_measure(int device, const struct transform *transform, const struct gpu_load *load,
		double seconds, struct gpu_limits *limits, struct error *error)
{
	*limits = (struct gpu_limits){0};
	struct probe probe = {.count = load->count, .result_bytes = MAX(load->result_bytes, 1)};
	int rc = cuda_kernel_load(transform, device, &probe.kernel, error);
	if (rc == 0)
		rc = cuda_check(measure(&probe, transform, load->records, seconds, limits),
				"measure the GPU", error);
	if (probe.downward != NULL)
		cuda_release(cudaStreamDestroy(probe.downward));
	if (probe.scratch != NULL)
		cuda_release(cudaFree(probe.scratch));
	cuda_buffer_finish(&probe.keep);
	cuda_buffer_finish(&probe.out);
	cuda_buffer_finish(&probe.in);
	cuda_kernel_destroy(probe.kernel);
	return rc;
}
