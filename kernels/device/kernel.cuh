/* The kernel around a transform. User names its types and its function:
 *
 *	using in, out, params;
 *	static constexpr int form;		an enum transform_form
 *	static bool apply(const in *, out *, const params *);		record and filter forms
 *	using element; static element at(const in *, unsigned, const params *);	element form
 */
#pragma once

#include "launch.h"
#include "tile.cuh"

namespace structpipe
{

constexpr int filter_form = 1;
constexpr int element_form = 2;

/* Chosen by measurement: see docs/coalescing.md. */
struct tuning {
	static constexpr unsigned threads = 64;
	static constexpr unsigned tile_bytes = 4096;   /* Of the larger side, roughly. */
	static constexpr unsigned tile_records = 16;   /* At least, where they fit. */
	static constexpr unsigned register_bytes = 0;  /* Larger records stay in the tile. */
	static constexpr unsigned element_vectors = 4; /* For each thread. */
};

template <class User>
__device__ __forceinline__ const typename User::params *params_of(const kernel_launch &launch,
								  unsigned record)
{
	unsigned low = 0;
	for (unsigned high = launch.run_count; low + 1 < high;) {
		const unsigned middle = (low + high) / 2;
		if (record < launch.run_ends[middle - 1])
			high = middle;
		else
			low = middle;
	}
	return static_cast<const typename User::params *>(launch.params) + low;
}

template <class User>
__device__ __forceinline__ void apply(const kernel_launch &launch, unsigned record,
				      const typename User::in *in, typename User::out *out)
{
	const bool kept = User::apply(in, out, params_of<User>(launch, record));
	if constexpr (User::form == filter_form)
		launch.keep[record] = kept;
}

/* Records that fit in shared memory: in through one tile, out through another. */
template <class User, class Tuning>
struct tiled_kernel {
	using in = typename User::in;
	using out = typename User::out;

	static constexpr unsigned long long larger = sizeof(in) > sizeof(out) ? sizeof(in)
									      : sizeof(out);
	/* A thread takes as many small odd-sized records together as fill whole 4-byte words. */
	static constexpr unsigned to_words = 4 / detail::widest<sizeof(in) | sizeof(out) | 4>;
	static constexpr unsigned group = to_words * larger <= 128 ? to_words : 1;

	template <class T>
	struct grouped {
		T record[group];
	};

	template <class T>
	static constexpr bool in_registers = sizeof(grouped<T>) <= Tuning::register_bytes;
	template <class T>
	static constexpr unsigned align = !in_registers<T> && alignof(T) > 16 ? alignof(T) : 16;

	/* Halves the number of groups in a tile until it is small enough; 0 if none fits. */
	template <unsigned Groups>
	__host__ __device__ static constexpr unsigned shrink()
	{
		constexpr unsigned long long shared =
			Groups * (group * (sizeof(in) + sizeof(out)) + align<in> + align<out>);
		constexpr bool fits = shared <= 47 * 1024;
		constexpr bool small = Groups * group * larger <= Tuning::tile_bytes * 3 / 2 ||
				       Groups <= Tuning::tile_records;
		if constexpr (fits && small)
			return Groups;
		else
			return shrink<Groups / 2>();
	}

	static constexpr unsigned groups = shrink<4096>();
	static constexpr unsigned records = groups * group;
	static constexpr kernel_shape shape = {Tuning::threads, records, 1};

	template <class T>
	using tile_of = tile<grouped<T>, groups, Tuning::threads, align<T>>;

	__device__ __forceinline__ static void apply_group(const kernel_launch &launch,
							   unsigned first, tile_of<in> &ins,
							   tile_of<out> &outs, unsigned index)
	{
		/* Raw bytes, since the user's types may have const members and no constructor. */
		alignas(in) unsigned char in_copy[in_registers<in> ? sizeof(grouped<in>) : 1];
		alignas(out) unsigned char out_copy[in_registers<out> ? sizeof(grouped<out>) : 1] =
			{};
		auto *from = reinterpret_cast<grouped<in> *>(in_copy);
		auto *to = reinterpret_cast<grouped<out> *>(out_copy);
		if constexpr (in_registers<in>)
			ins.get(index, *from);
		else
			from = &ins[index];
		if constexpr (!in_registers<out>)
			to = &outs[index];
#pragma unroll
		for (unsigned k = 0; k < group; k++) {
			const unsigned record = first + index * group + k;
			if (k == 0 || record < launch.count)
				apply<User>(launch, record, &from->record[k], &to->record[k]);
		}
		if constexpr (in_registers<out>)
			outs.put(index, *to);
	}

	__device__ __forceinline__ static void run(const kernel_launch &launch)
	{
		__shared__ tile_of<in> ins;
		__shared__ tile_of<out> outs;
		const unsigned first = blockIdx.x * records;
		const unsigned count = min(records, launch.count - first);

		if constexpr (!in_registers<out>)
			outs.clear();
		ins.load_bytes(static_cast<const in *>(launch.in) + first, count * sizeof(in));
#pragma unroll 1
		for (unsigned index = threadIdx.x; index * group < count; index += Tuning::threads)
			apply_group(launch, first, ins, outs, index);
		outs.store_bytes(static_cast<out *>(launch.out) + first, count * sizeof(out));
	}
};

/* Records too large for a tile. A batch holds few, so each gets a block and that block's cache. */
template <class User, class Tuning>
struct in_place_kernel {
	using out = typename User::out;

	static constexpr kernel_shape shape = {Tuning::threads, 1, 1};

	__device__ __forceinline__ static void run(const kernel_launch &launch)
	{
		constexpr unsigned width = detail::widest<alignof(out)>;
		out *to = static_cast<out *>(launch.out) + blockIdx.x;
		auto *words = reinterpret_cast<detail::word<width> *>(to);
		for (unsigned i = threadIdx.x; i < sizeof(out) / width; i += Tuning::threads)
			words[i] = {};
		__syncthreads();
		if (threadIdx.x == 0)
			apply<User>(launch, blockIdx.x,
				    static_cast<const typename User::in *>(launch.in) + blockIdx.x,
				    to);
	}
};

/* The element form sees a batch's output as one flat array, and writes it 16 bytes at a time. */
template <class User, class Tuning>
struct element_kernel {
	using element = typename User::element;

	static constexpr unsigned per_record = sizeof(typename User::out) / sizeof(element);
	static constexpr bool vectorised = 16 % sizeof(element) == 0;
	static constexpr unsigned per_vector = vectorised ? 16 / sizeof(element) : 1;
	static constexpr unsigned per_round = Tuning::threads * per_vector;
	static constexpr unsigned per_block = per_round * Tuning::element_vectors;
	static constexpr kernel_shape shape = {Tuning::threads, per_block, per_record};

	struct alignas(vectorised ? 16 : alignof(element)) vector {
		element lane[per_vector];
	};

	__device__ __forceinline__ static element at(const kernel_launch &launch, unsigned flat)
	{
		const unsigned record = flat / per_record;
		return User::at(static_cast<const typename User::in *>(launch.in) + record,
				flat % per_record, params_of<User>(launch, record));
	}

	/* Computes everything before it stores anything, so that all the loads overlap. */
	__device__ __forceinline__ static void run_within_record(const kernel_launch &launch,
								 unsigned first)
	{
		const unsigned record = first / per_record;
		const auto *in = static_cast<const typename User::in *>(launch.in) + record;
		const auto *params = params_of<User>(launch, record);
		const unsigned mine = threadIdx.x * per_vector;
		vector vectors[Tuning::element_vectors];
#pragma unroll
		for (unsigned round = 0; round < Tuning::element_vectors; round++) {
#pragma unroll
			for (unsigned k = 0; k < per_vector; k++)
				vectors[round].lane[k] = User::at(
					in, first % per_record + round * per_round + mine + k,
					params);
		}
		element *out = static_cast<element *>(launch.out) + first + mine;
#pragma unroll
		for (unsigned round = 0; round < Tuning::element_vectors; round++)
			*reinterpret_cast<vector *>(out + round * per_round) = vectors[round];
	}

	__device__ __forceinline__ static void run(const kernel_launch &launch)
	{
		const unsigned first = blockIdx.x * per_block;
		const bool aligned = !vectorised || detail::is_aligned(launch.out);
		if constexpr (per_block <= per_record) {
			if (aligned && first % per_record + per_block <= per_record)
				return run_within_record(launch, first);
		}

		auto *out = static_cast<element *>(launch.out);
		const unsigned end = min(first + per_block, launch.count * per_record);
		const unsigned vector_end = aligned ? end - end % per_vector : first;
#pragma unroll 1
		for (unsigned flat = first + threadIdx.x * per_vector; flat < vector_end;
		     flat += per_round) {
			vector values;
#pragma unroll
			for (unsigned k = 0; k < per_vector; k++)
				values.lane[k] = at(launch, flat + k);
			*reinterpret_cast<vector *>(out + flat) = values;
		}
#pragma unroll 1
		for (unsigned flat = vector_end + threadIdx.x; flat < end; flat += Tuning::threads)
			out[flat] = at(launch, flat);
	}
};

template <class User, class Tuning>
__host__ __device__ auto choose_kernel()
{
	if constexpr (User::form == element_form)
		return element_kernel<User, Tuning>();
	else if constexpr (tiled_kernel<User, Tuning>::groups > 0)
		return tiled_kernel<User, Tuning>();
	else
		return in_place_kernel<User, Tuning>();
}

template <class User, class Tuning = tuning>
using kernel = decltype(choose_kernel<User, Tuning>());

} // namespace structpipe

/* Defines the two names that the host looks up. */
#define STRUCTPIPE_DEFINE_KERNEL(User)                                                             \
	extern "C" {                                                                               \
	__device__ kernel_shape structpipe_shape = structpipe::kernel<User>::shape;                \
	__global__ void __launch_bounds__(structpipe::tuning::threads)                             \
		structpipe_kernel(const kernel_launch launch)                                      \
	{                                                                                          \
		structpipe::kernel<User>::run(launch);                                             \
	}                                                                                          \
	}
