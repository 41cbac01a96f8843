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
#elif STRUCTPIPE_KEEPS && STRUCTPIPE_KEEPS != STRUCTPIPE_KEEPS_BINS
	using cell = structpipe_plain<structpipe_c::STRUCTPIPE_OF(cell)>::type;
	static constexpr bool has_results = STRUCTPIPE_KEEPS == STRUCTPIPE_KEEPS_STATE;
	static constexpr bool merges = STRUCTPIPE_MERGES;

	static __device__ __forceinline__ bool update(const in *record, unsigned i, cell *value,
						      out *result, const params *p, unsigned long n)
	{
		return structpipe_c::STRUCTPIPE_OF(update)(
			(const structpipe_c::STRUCTPIPE_OF(in) *)record, i,
			(structpipe_c::STRUCTPIPE_OF(cell) *)value,
			(structpipe_c::STRUCTPIPE_OF(out) *)result,
			(const structpipe_c::structpipe_params *)p, n);
	}

#if STRUCTPIPE_MERGES
	static __device__ __forceinline__ void merge(cell *into, const cell *later)
	{
		structpipe_c::STRUCTPIPE_OF(merge)((structpipe_c::STRUCTPIPE_OF(out) *)into,
						   (const structpipe_c::STRUCTPIPE_OF(out) *)later);
	}
#endif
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

/* The names that the host looks up. */
extern "C" {
#if STRUCTPIPE_KEEPS
__global__ void STRUCTPIPE_OF(label_kernel)(const kernel_launch launch, unsigned long *labels)
{
	using user = STRUCTPIPE_OF(user);
	const unsigned record = blockIdx.x * blockDim.x + threadIdx.x;
	if (record < launch.count)
		structpipe_c::STRUCTPIPE_OF(label)(
			(const structpipe_c::STRUCTPIPE_OF(in) *)structpipe::record_of<user>(
				launch, record * user::each),
			labels + size_t(record) * STRUCTPIPE_LABEL_WORDS);
}
#endif

#if STRUCTPIPE_MERGES
__global__ void __launch_bounds__(CELLS_THREADS)
	STRUCTPIPE_OF(merge_kernel)(const cells_launch cells, unsigned pitch, unsigned reach)
{
	structpipe::merge_parts<STRUCTPIPE_OF(user)>(cells, pitch, reach);
}
#endif

#if STRUCTPIPE_KEEPS && STRUCTPIPE_KEEPS != STRUCTPIPE_KEEPS_BINS
__global__ void __launch_bounds__(CELLS_THREADS)
	STRUCTPIPE_OF(update_kernel)(const kernel_launch launch, const cells_launch cells)
{
	structpipe::update_cells<STRUCTPIPE_OF(user)>(launch, cells);
}
#else
using STRUCTPIPE_OF(chosen) = structpipe::kernel<STRUCTPIPE_OF(user)>;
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
#endif
}
