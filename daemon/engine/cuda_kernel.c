#include "engine/cuda_kernel.h"

#include <stdlib.h>

#include "base/memory.h"
#include "engine/cuda_check.h"

struct cuda_kernel {
	cudaLibrary_t library;
	cudaKernel_t function;
	struct kernel_shape shape;
	void *params; /* On the device. */
};

static cudaError_t select_device(int device, int *sm)
{
	int major = 0;
	int minor = 0;
	CUDA_TRY(cudaSetDevice(device));
	CUDA_TRY(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device));
	CUDA_TRY(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device));
	*sm = 10 * major + minor;
	return cudaSuccess;
}

static cudaError_t load(struct cuda_kernel *kernel, const struct transform *transform,
			const void *cubin)
{
	CUDA_TRY(cudaLibraryLoadData(&kernel->library, cubin, NULL, NULL, 0, NULL, NULL, 0));
	CUDA_TRY(cudaLibraryGetKernel(&kernel->function, kernel->library, "structpipe_kernel"));
	/* CUDA loads code on first use; this keeps that wait out of the first launch. */
	struct cudaFuncAttributes attributes;
	CUDA_TRY(cudaFuncGetAttributes(&attributes, kernel->function));

	void *shape = NULL;
	size_t size = 0;
	CUDA_TRY(cudaLibraryGetGlobal(&shape, &size, kernel->library, "structpipe_shape"));
	REQUIRE(size == sizeof(kernel->shape));
	CUDA_TRY(cudaMemcpy(&kernel->shape, shape, size, cudaMemcpyDeviceToHost));
	if (transform->params_size == 0)
		return cudaSuccess;
	CUDA_TRY(cudaMalloc(&kernel->params, transform->params_size));
	CUDA_TRY(cudaMemcpy(kernel->params, transform->params, transform->params_size,
			    cudaMemcpyHostToDevice));
	/* A copy from pageable memory returns early, and our streams do not wait for this one. */
	return cudaStreamSynchronize(NULL);
}

int cuda_kernel_load(const struct transform *transform, int device, struct cuda_kernel **loaded,
		     struct error *error)
{
	int sm = 0;
	struct blob cubin;
	int rc = cuda_check(select_device(device, &sm), "select the GPU", error);
	if (rc == 0)
		rc = transform_compile_gpu(transform, sm, &cubin, error);
	if (rc != 0)
		return rc;

	struct cuda_kernel *kernel = memory_alloc(1, sizeof(*kernel));
	rc = cuda_check(load(kernel, transform, cubin.data), "load the kernel", error);
	free(cubin.data);
	if (rc == 0)
		*loaded = kernel;
	else
		cuda_kernel_destroy(kernel);
	return rc;
}

void cuda_kernel_destroy(struct cuda_kernel *kernel)
{
	if (kernel == NULL)
		return;
	if (kernel->params != NULL)
		cuda_release(cudaFree(kernel->params));
	if (kernel->library != NULL)
		cuda_release(cudaLibraryUnload(kernel->library));
	free(kernel);
}

cudaError_t cuda_kernel_launch(const struct cuda_kernel *kernel, struct kernel_launch launch,
			       cudaStream_t stream)
{
	if (launch.count == 0)
		return cudaSuccess;
	if (launch.params == NULL)
		launch.params = kernel->params;
	uint64_t items = (uint64_t)launch.count * kernel->shape.record_items;
	dim3 grid = {(unsigned)howmany(items, kernel->shape.block_items), 1, 1};
	dim3 block = {kernel->shape.threads, 1, 1};
	void *arguments[] = {&launch};
	return cudaLaunchKernel(kernel->function, grid, block, arguments, 0, stream);
}
