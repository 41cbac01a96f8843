/* The kernels of one group of steps. It is included for each, with the macros of its first step. */

struct STRUCTPIPE_OF(user) {
	using in = structpipe_plain<structpipe_c::STRUCTPIPE_OF(in)>::type;
	using out = structpipe_plain<structpipe_c::STRUCTPIPE_OF(last)>::type;
	using params = structpipe_plain<structpipe_c::structpipe_params>::type;
	static constexpr int form = STRUCTPIPE_FORM;
	static constexpr unsigned each = STRUCTPIPE_EACH;
	static constexpr unsigned history = STRUCTPIPE_HISTORY;
	static constexpr unsigned stride = STRUCTPIPE_STRIDE;

#if STRUCTPIPE_FORM == STRUCTPIPE_FORM_ELEMENT
	using element = structpipe_plain<structpipe_c::STRUCTPIPE_OF(element)>::type;

	static __device__ __forceinline__ element at(const in *record, unsigned i, const params *p)
	{
		return structpipe_c::STRUCTPIPE_OF(at)(
			(const structpipe_c::STRUCTPIPE_OF(in) *)record, i,
			(const structpipe_c::structpipe_params *)p);
	}
#else
	static __device__ __forceinline__ bool apply(const in *record, unsigned i, out *result,
						     const params *p, unsigned long n)
	{
		return structpipe_c::STRUCTPIPE_OF(apply_group)(
			(const structpipe_c::STRUCTPIPE_OF(in) *)record, i,
			(structpipe_c::STRUCTPIPE_OF(last) *)result,
			(const structpipe_c::structpipe_params *)p, n);
	}
#endif
};

using STRUCTPIPE_OF(chosen) = structpipe::kernel<STRUCTPIPE_OF(user)>;

/* The names that the host looks up. */
extern "C" {
__device__ kernel_shape STRUCTPIPE_OF(shape) = STRUCTPIPE_OF(chosen)::shape;

__global__ void __launch_bounds__(STRUCTPIPE_OF(chosen)::threads,
				  STRUCTPIPE_OF(chosen)::least_blocks)
	STRUCTPIPE_OF(kernel)(const kernel_launch launch)
{
	STRUCTPIPE_OF(chosen)::run<false>(launch, blockIdx.x);
}

/* A kernel of its own, because a loop costs registers, and with them up to a quarter of the speed
 * in the GPU's own memory. */
#if STRUCTPIPE_MAY_RUN_ON_HOST
__global__ void __launch_bounds__(STRUCTPIPE_OF(chosen)::threads)
	STRUCTPIPE_OF(host_kernel)(const kernel_launch launch, unsigned pieces)
{
	structpipe::run_on_host<STRUCTPIPE_OF(chosen)>(launch, pieces);
}
#endif
}
