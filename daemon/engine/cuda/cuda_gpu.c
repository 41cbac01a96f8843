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
	size_t count;
};

typedef cudaError_t step_fn(const struct probe *probe);

static cudaError_t step_upload(const struct probe *probe)
{
	return cudaMemcpyAsync(probe->in.device, probe->in.host, probe->in.size,
			       cudaMemcpyHostToDevice, NULL);
}

static cudaError_t step_kernel(const struct probe *probe)
{
	struct kernel_launch launch = {probe->in.device, probe->out.device, probe->keep.device,
				       .count = (unsigned)probe->count};
	return cuda_kernel_launch(probe->kernel, launch, false, NULL);
}

static cudaError_t step_download(const struct probe *probe)
{
	return cudaMemcpyAsync(probe->out.host, probe->out.device, probe->out.size,
			       cudaMemcpyDeviceToHost, NULL);
}

static cudaError_t step_copy(const struct probe *probe)
{
	const struct cuda_buffer *from =
		probe->in.size > probe->out.size ? &probe->in : &probe->out;
	return cudaMemcpyAsync(probe->scratch, from->device, (probe->in.size + probe->out.size) / 2,
			       cudaMemcpyDeviceToDevice, NULL);
}

/* Rounds double in length, so that the waits between them come to count for nothing. */
static cudaError_t time_step(const struct probe *probe, step_fn *step, double seconds, double *rate)
{
	CUDA_TRY(step(probe));
	CUDA_TRY(cudaDeviceSynchronize());
	double elapsed = 0;
	for (size_t repeats = 1; repeats == 1 || elapsed < seconds / 3; repeats *= 2) {
		uint64_t start = clock_now();
		for (size_t i = 0; i < repeats; i++)
			CUDA_TRY(step(probe));
		CUDA_TRY(cudaDeviceSynchronize());
		elapsed = clock_seconds(clock_now() - start);
		*rate = (double)(repeats * probe->count) / elapsed;
	}
	return cudaSuccess;
}

static cudaError_t measure(struct probe *probe, const struct transform *transform,
			   const void *records, double seconds, struct gpu_limits *limits)
{
	size_t in = probe->count * transform->in_size;
	size_t out = probe->count * transform->out_size;
	size_t keep = transform->form == TRANSFORM_FILTER ? probe->count : 0;
	CUDA_TRY(cuda_buffer_init(&probe->in, in, in));
	CUDA_TRY(cuda_buffer_init(&probe->out, out, out));
	CUDA_TRY(cuda_buffer_init(&probe->keep, keep, keep));
	CUDA_TRY(cudaMalloc(&probe->scratch, (probe->in.size + probe->out.size) / 2));
	memcpy(probe->in.host, records, probe->in.size);
	CUDA_TRY(time_step(probe, step_upload, seconds / 4, &limits->upload));
	CUDA_TRY(time_step(probe, step_kernel, seconds / 4, &limits->kernel));
	CUDA_TRY(time_step(probe, step_download, seconds / 4, &limits->download));
	return time_step(probe, step_copy, seconds / 4, &limits->device_copy);
}

int gpu_measure(int device, const struct transform *transform, const void *records, size_t count,
		double seconds, struct gpu_limits *limits, struct error *error)
{
	struct probe probe = {.count = count};
	int rc = cuda_kernel_load(transform, device, &probe.kernel, error);
	if (rc == 0)
		rc = cuda_check(measure(&probe, transform, records, seconds, limits),
				"measure the GPU", error);
	if (probe.scratch != NULL)
		cuda_release(cudaFree(probe.scratch));
	cuda_buffer_finish(&probe.keep);
	cuda_buffer_finish(&probe.out);
	cuda_buffer_finish(&probe.in);
	cuda_kernel_destroy(probe.kernel);
	return rc;
}
