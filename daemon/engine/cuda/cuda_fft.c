/* A plan is for a fixed number of transforms, and making one is slow. So every run does the most,
 * and ignores the extra results. That takes a small part of the time of an upload, and a result
 * never depends on the size of its batch. */
#include "engine/cuda/cuda_fft.h"

#include <cufft.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"
#include "compile/gpu/toolkit.h"
#include "engine/cuda/cuda_check.h"
#include "engine/cuda/cuda_moves.h"

struct cuda_fft {
	cufftHandle plan;
	struct fft_shape shape;
};

static struct {
	__typeof__(cufftPlanMany) *PlanMany;
	__typeof__(cufftSetStream) *SetStream;
	__typeof__(cufftExecC2C) *ExecC2C;
	__typeof__(cufftExecZ2Z) *ExecZ2Z;
	__typeof__(cufftDestroy) *Destroy;
	bool bound;
} api;

static void bind_api(void)
{
	void *library = toolkit_open("cufft", CUFFT_VER_MAJOR);
#define BIND(name) ((api.name = (__typeof__(api.name))dlsym(library, "cufft" #name)) != NULL)
	api.bound = library != NULL && BIND(PlanMany) && BIND(SetStream) && BIND(ExecC2C) &&
		    BIND(ExecZ2Z) && BIND(Destroy);
#undef BIND
}

int cuda_fft_create(const struct fft_shape *shape, size_t most, struct cuda_fft **created,
		    struct error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, bind_api);
	if (!api.bound)
		return error_set(error, ENOTSUP,
				 "cannot load cuFFT (libcufft.so.%d) from " TOOLKIT_PLACES
				 "; install it from the CUDA Toolkit",
				 CUFFT_VER_MAJOR);
	int lengths[] = {(int)shape->rows, (int)shape->columns};
	int rank = shape->rows > 1 ? 2 : 1;
	cufftHandle plan = 0;
	cufftResult result = api.PlanMany(&plan, rank, &lengths[2 - rank], NULL, 1, 0, NULL, 1, 0,
					  shape->is_double ? CUFFT_Z2Z : CUFFT_C2C, (int)most);
	if (result != CUFFT_SUCCESS)
		return error_set(error, ENOTSUP, "cuFFT cannot plan %zu x %zu values (%s %d)",
				 shape->rows, shape->columns,
				 result == CUFFT_ALLOC_FAILED ? "out of memory, result" : "result",
				 (int)result);
	*created = memory_alloc(1, sizeof(**created));
	**created = (struct cuda_fft){plan, *shape};
	return 0;
}

void cuda_fft_destroy(struct cuda_fft *fft)
{
	if (fft != NULL)
		api.Destroy(fft->plan);
	free(fft);
}

cudaError_t cuda_fft_run(struct cuda_fft *fft, const void *in, void *out, size_t count,
			 cudaStream_t stream)
{
	const struct fft_shape *shape = &fft->shape;
	int direction = shape->inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
	cufftResult result = api.SetStream(fft->plan, stream);
	if (result == CUFFT_SUCCESS)
		result = shape->is_double ? api.ExecZ2Z(fft->plan, (void *)in, out, direction)
					  : api.ExecC2C(fft->plan, (void *)in, out, direction);
	if (result != CUFFT_SUCCESS)
		return cudaErrorLaunchFailure;
	size_t length = shape->rows * shape->columns;
	return shape->inverse ? cuda_scale(out, 2 * count * length, shape->is_double,
					   1.0 / (double)length, stream)
			      : cudaSuccess;
}
