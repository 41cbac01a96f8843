/* A transform's kernels on one GPU. The back end and the benchmarks launch them through here. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>

#include "base/error.h"
#include "compile/transform.h"
#include "kernels/device/launch.h"

struct cuda_kernel;

/* What users see as the back end. tests/simulated_gpu/ replaces this module, name and all. */
extern const char cuda_kernel_backend_name[];

/* Compiles and loads the kernel, and uploads the transform's parameters. Blocks, and makes device
 * the calling thread's current one. */
int cuda_kernel_load(const struct transform *transform, int device, struct cuda_kernel **loaded,
		     struct error *error);

/* The same code, on the current device, with other parameters. Blocks. Destroy it on failure too;
 * that may be after base. */
cudaError_t cuda_kernel_derive(const struct cuda_kernel *base, const void *params, size_t size,
			       struct cuda_kernel **derived);

/* Blocks while the GPU is busy. */
void cuda_kernel_destroy(struct cuda_kernel *kernel);

/* Queues a group's kernel on a stream of the current device. A NULL launch.params stands for the
 * transform's own parameters. on_host says that the records are in pinned host memory; it needs a
 * simple plan, and changes only the speed. */
cudaError_t cuda_kernel_launch(const struct cuda_kernel *kernel, size_t group,
			       struct kernel_launch launch, bool on_host, cudaStream_t stream);

/* Queues transform->mend_input, if there is one. */
cudaError_t cuda_kernel_mend(const struct cuda_kernel *kernel, void *records, size_t count,
			     cudaStream_t stream);

/* For a step that keeps something: queue the making of the records' labels, and their calls with
 * the merging of any parts. */
cudaError_t cuda_kernel_label(const struct cuda_kernel *kernel, size_t group,
			      struct kernel_launch launch, uint64_t *labels, cudaStream_t stream);
cudaError_t cuda_kernel_update(const struct cuda_kernel *kernel, size_t group,
			       struct kernel_launch launch, struct cells_launch cells,
			       cudaStream_t stream);
