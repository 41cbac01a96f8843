/* The kernel around a group of steps, which call.cuh describes. Its shape picks one of several. */
#pragma once

#include "call.cuh"
#include "spread.cuh"
#include "tile.cuh"

namespace structpipe
{

/* Records that fit in shared memory: in through one tile, out through another. The transform works
 * on the tiles themselves, because a copy in registers spills as soon as it indexes in a loop. */
template <class User>
struct tiled_kernel {
	using in = typename User::in;
	using out = typename User::out;

	static constexpr unsigned long long larger = sizeof(in) > sizeof(out) ? sizeof(in)
									      : sizeof(out);
	/* Measured: small tiles win, since many blocks then overlap loading, computing and storing.
	 * Wide records need a cap on registers too, or the compiler takes enough to crowd blocks
	 * out. */
	static constexpr bool wide = larger > 256;
	static constexpr unsigned threads = wide ? 32 : 64;
	static constexpr unsigned least_blocks = wide ? 12 : 0;
	static constexpr unsigned least_groups =
		wide && (sizeof(in) | sizeof(out)) % 2 == 0 ? 8 : 16; /* Where they fit. */
	static constexpr unsigned tile_bytes = 3072;

	/* A thread takes as many small odd-sized records together as fill whole 4-byte words. */
	static constexpr unsigned to_words = 4 / detail::widest<sizeof(in) | sizeof(out) | 4>;
	static constexpr unsigned group = to_words * larger <= 128 ? to_words : 1;

	template <class T>
	struct grouped {
		T record[group];
	};

	template <class T>
	static constexpr unsigned align = alignof(T) > 16 ? alignof(T) : 16;

	/* Halves the number of groups in a tile until it is small enough; 0 if none fits. */
	template <unsigned Groups>
	__host__ __device__ static constexpr unsigned shrink()
	{
		constexpr unsigned long long shared =
			Groups * (group * (sizeof(in) + sizeof(out)) + align<in> + align<out>);
		constexpr bool fits = shared <= 47 * 1024;
		constexpr bool small =
			Groups * group * larger <= tile_bytes || Groups <= least_groups;
		if constexpr (fits && small)
			return Groups;
		else
			return shrink<Groups / 2>();
	}

	static constexpr unsigned groups = shrink<4096>();
	static constexpr unsigned records = groups * group;
	static constexpr kernel_shape shape = {threads, records, 1};

	template <class T>
	using tile_of = tile<grouped<T>, groups, threads, align<T>>;

	template <bool OnHost>
	__device__ __forceinline__ static void run(const kernel_launch &launch, unsigned piece)
	{
		__shared__ tile_of<in> ins;
		__shared__ tile_of<out> outs;
		const unsigned first = piece * records;
		const unsigned count = min(records, launch.count - first);

		outs.clear();
		ins.load_bytes(static_cast<const in *>(launch.in) + first, count * sizeof(in),
			       OnHost);
#pragma unroll 1
		for (unsigned index = threadIdx.x; index * group < count; index += threads) {
#pragma unroll
			for (unsigned k = 0; k < group; k++) {
				if (index * group + k < count)
					apply<User>(launch, first + index * group + k,
						    &ins[index].record[k], &outs[index].record[k]);
			}
		}
		outs.store_bytes(static_cast<out *>(launch.out) + first, count * sizeof(out));
	}
};

/* Records too large for a tile. A batch holds few, so each gets a block and that block's cache. */
template <class User>
struct in_place_kernel {
	using out = typename User::out;

	static constexpr unsigned threads = 128;
	static constexpr unsigned least_blocks = 0;
	static constexpr kernel_shape shape = {threads, 1, User::each};

	template <bool OnHost>
	__device__ __forceinline__ static void run(const kernel_launch &launch, unsigned piece)
	{
		constexpr unsigned width = detail::widest<alignof(out)>;
		out *to = static_cast<out *>(launch.out) + piece;
		auto *words = reinterpret_cast<detail::word<width> *>(to);
		for (unsigned i = threadIdx.x; i < sizeof(out) / width; i += threads)
			words[i] = {};
		__syncthreads();
		if (threadIdx.x == 0)
			apply<User>(launch, piece, record_of<User>(launch, piece), to);
	}
};

/* The element form sees a batch's output as one flat array, and writes it 16 bytes at a time. */
template <class User>
struct element_kernel {
	using element = typename User::element;

	static constexpr unsigned threads = 128;
	static constexpr unsigned least_blocks = 0;
	static constexpr unsigned vectors_per_thread = 4;
	static constexpr unsigned per_record = sizeof(typename User::out) / sizeof(element);
	static constexpr bool vectorised = 16 % sizeof(element) == 0;
	static constexpr unsigned per_vector = vectorised ? 16 / sizeof(element) : 1;
	static constexpr unsigned per_round = threads * per_vector;
	static constexpr unsigned per_block = per_round * vectors_per_thread;
	static constexpr kernel_shape shape = {threads, per_block, per_record};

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
		vector vectors[vectors_per_thread];
#pragma unroll
		for (unsigned round = 0; round < vectors_per_thread; round++) {
#pragma unroll
			for (unsigned k = 0; k < per_vector; k++)
				vectors[round].lane[k] = User::at(
					in, first % per_record + round * per_round + mine + k,
					params);
		}
		element *out = static_cast<element *>(launch.out) + first + mine;
#pragma unroll
		for (unsigned round = 0; round < vectors_per_thread; round++)
			*reinterpret_cast<vector *>(out + round * per_round) = vectors[round];
	}

	template <bool OnHost>
	__device__ __forceinline__ static void run(const kernel_launch &launch, unsigned piece)
	{
		const unsigned first = piece * per_block;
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
		for (unsigned flat = vector_end + threadIdx.x; flat < end; flat += threads)
			out[flat] = at(launch, flat);
	}
};

template <class User>
__host__ __device__ auto choose_kernel()
{
	constexpr bool spreads = User::each > 1 || User::history > 0 || User::stride > 1;
	if constexpr (User::form == element_form)
		return element_kernel<User>();
	else if constexpr (spreads && spread_kernel<User>::calls > 0)
		return spread_kernel<User>();
	else if constexpr (!spreads && tiled_kernel<User>::groups > 0)
		return tiled_kernel<User>();
	else
		return in_place_kernel<User>();
}

template <class User>
using kernel = decltype(choose_kernel<User>());

/* The grid is small here, so each block takes many pieces; cuda_kernel.c says why. */
template <class Kernel>
__device__ __forceinline__ void run_on_host(const kernel_launch &launch, unsigned pieces)
{
#pragma unroll 1
	for (unsigned piece = blockIdx.x; piece < pieces; piece += gridDim.x) {
		Kernel::template run<true>(launch, piece);
		__syncthreads();
	}
}

} // namespace structpipe
