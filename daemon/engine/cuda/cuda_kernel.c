#include "engine/cuda/cuda_kernel.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "compile/glue.h"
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

struct group_kernel {
	cudaKernel_t on_device, on_host;
	cudaKernel_t label, update, merge;
	size_t each;
	struct kernel_shape shape;
	unsigned window_pieces;
};

struct cuda_kernel {
	cudaLibrary_t library; /* NULL if it is another kernel's. */
	struct group_kernel groups[PLAN_MAX_GROUPS];
	cudaKernel_t mend;
	size_t input_bools;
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

static unsigned window_pieces(const struct kernel_shape *shape, const struct step *step,
			      const struct plan *plan)
{
	size_t bytes = step->form == STEP_ELEMENT ? step->out->size : plan->record_bytes;
	size_t items = WINDOW_BYTES * shape->record_items / bytes;
	return (unsigned)howmany(MAX(items, WINDOW_LEAST_ITEMS), shape->piece_items);
}

static cudaError_t find_group(struct cuda_kernel *kernel, const struct transform *transform,
			      size_t index)
{
	struct group_kernel *group = &kernel->groups[index];
	const struct step *first = transform->plan.groups[index].steps[0];
	const struct keeping *keeping = &first->keeping;
	bool updates = keeping->kind == KEEPS_STATE || keeping->kind == KEEPS_WINDOWS;
	const struct {
		const char *name;
		cudaKernel_t *function;
		bool exists;
	} wanted[] = {
		{"kernel", &group->on_device, !updates},
		{"host_kernel", &group->on_host, transform->plan.is_simple},
		{"label_kernel", &group->label, keeping->kind != KEEPS_NOTHING},
		{"update_kernel", &group->update, updates},
		{"merge_kernel", &group->merge, keeping->merge != NULL},
	};
	char name[64];
	for (size_t i = 0; i < ARRAY_LENGTH(wanted); i++) {
		snprintf(name, sizeof(name), "structpipe_%s_%td", wanted[i].name,
			 first - transform->steps);
		if (wanted[i].exists)
			CUDA_TRY(find_function(kernel->library, name, wanted[i].function));
	}
	group->each = first->each;
	if (updates)
		return cudaSuccess;

	void *shape = NULL;
	size_t size = 0;
	snprintf(name, sizeof(name), "structpipe_shape_%td", first - transform->steps);
	CUDA_TRY(cudaLibraryGetGlobal(&shape, &size, kernel->library, name));
	REQUIRE(size == sizeof(group->shape));
	CUDA_TRY(cudaMemcpy(&group->shape, shape, size, cudaMemcpyDeviceToHost));
	group->window_pieces = window_pieces(&group->shape, first, &transform->plan);
	return cudaSuccess;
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

static cudaError_t upload_params(struct cuda_kernel *kernel, const void *params, size_t size)
{
	CUDA_TRY(cudaMalloc(&kernel->params, size));
	CUDA_TRY(cudaMemcpy(kernel->params, params, size, cudaMemcpyHostToDevice));
	/* A copy from pageable memory returns early, and our streams do not wait for this one. */
	return cudaStreamSynchronize(NULL);
}

static cudaError_t load(struct cuda_kernel *kernel, const struct transform *transform,
			struct gpu_code *code)
{
	int driver = 0;
	CUDA_TRY(cudaDriverGetVersion(&driver));
	gpu_code_fit_driver(code, driver);
	enum cudaJitOption option = cudaJitOptimizationLevel;
	void *level = (void *)1;
	CUDA_TRY(cudaLibraryLoadData(&kernel->library, code->image.data, &option, &level,
				     code->fragile, NULL, NULL, 0));
	kernel->input_bools = layout_count_bools(transform->in_layout);
	if (kernel->input_bools > 0)
		CUDA_TRY(find_function(kernel->library, "structpipe_mend_kernel", &kernel->mend));
	for (size_t i = 0; i < transform->plan.group_count; i++) {
		if (glue_has_step(transform->plan.groups[i].steps[0], GLUE_GPU))
			CUDA_TRY(find_group(kernel, transform, i));
	}
	if (transform->params_size == 0)
		return cudaSuccess;
	return upload_params(kernel, transform->params, transform->params_size);
}

cudaError_t cuda_kernel_derive(const struct cuda_kernel *base, const void *params, size_t size,
			       struct cuda_kernel **derived)
{
	struct cuda_kernel *kernel = *derived = memory_alloc(1, sizeof(*kernel));
	*kernel = *base;
	kernel->library = NULL;
	kernel->params = NULL;
	return upload_params(kernel, params, size);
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

cudaError_t cuda_kernel_launch(const struct cuda_kernel *kernel, size_t group,
			       struct kernel_launch launch, bool on_host, cudaStream_t stream)
{
	const struct group_kernel *own = &kernel->groups[group];
	if (launch.count == 0)
		return cudaSuccess;
	if (launch.params == NULL)
		launch.params = kernel->params;
	uint64_t items = (uint64_t)launch.count * own->shape.record_items;
	unsigned pieces = (unsigned)howmany(items, own->shape.piece_items);
	dim3 grid = {on_host ? MIN(pieces, own->window_pieces) : pieces, 1, 1};
	dim3 block = {own->shape.threads, 1, 1};
	void *arguments[] = {&launch, &pieces}; /* Only on_host takes the second. */
	return cudaLaunchKernel(on_host ? own->on_host : own->on_device, grid, block, arguments, 0,
				stream);
}

cudaError_t cuda_kernel_mend(const struct cuda_kernel *kernel, void *records, size_t count,
			     cudaStream_t stream)
{
	if (kernel->input_bools == 0 || count == 0)
		return cudaSuccess;
	dim3 grid = {(unsigned)howmany(count * kernel->input_bools, MEND_THREADS), 1, 1};
	void *arguments[] = {&records, &(unsigned){(unsigned)count}};
	return cudaLaunchKernel(kernel->mend, grid, (dim3){MEND_THREADS, 1, 1}, arguments, 0,
				stream);
}

static cudaError_t launch_threads(cudaKernel_t function, size_t threads, void **arguments,
				  cudaStream_t stream)
{
	dim3 grid = {(unsigned)howmany(threads, CELLS_THREADS), 1, 1};
	return cudaLaunchKernel(function, grid, (dim3){CELLS_THREADS, 1, 1}, arguments, 0, stream);
}

cudaError_t cuda_kernel_label(const struct cuda_kernel *kernel, size_t group,
			      struct kernel_launch launch, uint64_t *labels, cudaStream_t stream)
{
	return launch_threads(kernel->groups[group].label, launch.count,
			      (void *[]){&launch, &labels}, stream);
}

cudaError_t cuda_kernel_update(const struct cuda_kernel *kernel, size_t group,
			       struct kernel_launch launch, struct cells_launch cells,
			       cudaStream_t stream)
{
	const struct group_kernel *own = &kernel->groups[group];
	if (launch.params == NULL)
		launch.params = kernel->params;
	CUDA_TRY(launch_threads(own->update, howmany(cells.count, CELLS_SPAN) * own->each,
				(void *[]){&launch, &cells}, stream));
	unsigned reach = 1;
	for (size_t wide = CELLS_SPAN; own->merge != NULL && wide < cells.count;
	     wide *= CELLS_SPAN) {
		unsigned pitch = (unsigned)wide;
		CUDA_TRY(launch_threads(own->merge, howmany(cells.count, wide) * own->each,
					(void *[]){&cells, &pitch, &reach}, stream));
		reach += pitch;
	}
	return cudaSuccess;
}
