#include "engine/cuda/cuda_kernel.h"

#include <stdlib.h>

#include "base/memory.h"
#include "engine/cuda/cuda_check.h"

/* How much of a batch in host memory is worked on at once. The GPU has room for a whole one, but
 * would then read all of it before it wrote any, and use the link one way at a time. */
#define WINDOW_BYTES MIB
#define WINDOW_LEAST_ITEMS 1024 /* However large they are, since each is one thread's work. */

#define MEND_THREADS 256

/* Every thread that the GPU can hold gets the stack, so it is a share of the GPU's memory. */
#define RECURSION_SHARE 8
#define RECURSION_MOST_STACK (64 * KIB)

const char cuda_kernel_backend_name[] = "cuda";

struct cuda_kernel {
	cudaLibrary_t library;
	cudaKernel_t on_device, on_host, mend;
	size_t in_bools;
	struct kernel_shape shape;
	unsigned window_pieces;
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

static cudaError_t find_function(cudaLibrary_t library, const char *name, cudaKernel_t *function)
{
	CUDA_TRY(cudaLibraryGetKernel(function, library, name));
	/* CUDA loads code on first use; this keeps that wait out of the first launch. */
	struct cudaFuncAttributes attributes;
	return cudaFuncGetAttributes(&attributes, *function);
}

static unsigned window_pieces(const struct kernel_shape *shape, const struct transform *transform)
{
	size_t items = transform->form == TRANSFORM_ELEMENT
			       ? WINDOW_BYTES / (transform->out_size / shape->record_items)
			       : WINDOW_BYTES / MAX(transform->in_size, transform->out_size);
	return (unsigned)howmany(MAX(items, WINDOW_LEAST_ITEMS), shape->piece_items);
}

static cudaError_t make_room_for_recursion(int device)
{
	struct cudaDeviceProp gpu;
	CUDA_TRY(cudaGetDeviceProperties(&gpu, device));
	size_t threads = (size_t)gpu.multiProcessorCount * (size_t)gpu.maxThreadsPerMultiProcessor;
	size_t share = gpu.totalGlobalMem / RECURSION_SHARE / threads / KIB * KIB;
	size_t stack = 0;
	CUDA_TRY(cudaDeviceGetLimit(&stack, cudaLimitStackSize));
	return stack < MIN(share, RECURSION_MOST_STACK)
		       ? cudaDeviceSetLimit(cudaLimitStackSize, MIN(share, RECURSION_MOST_STACK))
		       : cudaSuccess;
}

static cudaError_t load(struct cuda_kernel *kernel, const struct transform *transform,
			const struct gpu_code *code)
{
	enum cudaJitOption option = cudaJitOptimizationLevel;
	void *level = (void *)1;
	CUDA_TRY(cudaLibraryLoadData(&kernel->library, code->image.data, &option, &level,
				     code->fragile, NULL, NULL, 0));
	kernel->in_bools = transform->in_bools;
	if (kernel->in_bools > 0)
		CUDA_TRY(find_function(kernel->library, "structpipe_mend_kernel", &kernel->mend));
	CUDA_TRY(find_function(kernel->library, "structpipe_kernel", &kernel->on_device));
	CUDA_TRY(find_function(kernel->library, "structpipe_host_kernel", &kernel->on_host));

	void *shape = NULL;
	size_t size = 0;
	CUDA_TRY(cudaLibraryGetGlobal(&shape, &size, kernel->library, "structpipe_shape"));
	REQUIRE(size == sizeof(kernel->shape));
	CUDA_TRY(cudaMemcpy(&kernel->shape, shape, size, cudaMemcpyDeviceToHost));
	kernel->window_pieces = window_pieces(&kernel->shape, transform);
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
	struct gpu_code code;
	int rc = cuda_check(select_device(device, &sm), "select the GPU", error);
	if (rc == 0)
		rc = transform_compile_gpu(transform, sm, &code, error);
	if (rc != 0)
		return rc;

	struct cuda_kernel *kernel = memory_alloc(1, sizeof(*kernel));
	if (code.recursive)
		rc = cuda_check(make_room_for_recursion(device), "reserve stacks for recursion",
				error);
	if (rc == 0)
		rc = cuda_check(load(kernel, transform, &code), "load the kernel", error);
	free(code.image.data);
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
			       bool on_host, cudaStream_t stream)
{
	if (launch.count == 0)
		return cudaSuccess;
	if (launch.params == NULL)
		launch.params = kernel->params;
	uint64_t items = (uint64_t)launch.count * kernel->shape.record_items;
	unsigned pieces = (unsigned)howmany(items, kernel->shape.piece_items);
	dim3 grid = {on_host ? MIN(pieces, kernel->window_pieces) : pieces, 1, 1};
	dim3 block = {kernel->shape.threads, 1, 1};
	void *arguments[] = {&launch, &pieces}; /* Only on_host takes the second. */
	if (kernel->in_bools > 0) {
		dim3 blocks = {(unsigned)howmany(launch.count * kernel->in_bools, MEND_THREADS), 1,
			       1};
		CUDA_TRY(cudaLaunchKernel(kernel->mend, blocks, (dim3){MEND_THREADS, 1, 1},
					  arguments, 0, stream));
	}
	return cudaLaunchKernel(on_host ? kernel->on_host : kernel->on_device, grid, block,
				arguments, 0, stream);
}
