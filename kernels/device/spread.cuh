/* The kernel for a step with an each, a history or a stride, whose calls and records are not one
 * for one. A block makes a tile of results. If they have a history, it first brings the records
 * that they need into shared memory; otherwise each is read about once, and the cache serves that.
 */
#pragma once

#include "call.cuh"
#include "tile.cuh"

namespace structpipe
{

template <class User>
struct spread_kernel {
	using in = typename User::in;
	using out = typename User::out;
	using size = unsigned long long;

	static constexpr unsigned in_align = alignof(in) > 16 ? alignof(in) : 16;
	static constexpr unsigned out_align = alignof(out) > 16 ? alignof(out) : 16;
	static constexpr size shared_bytes = 47 * 1024;
	static constexpr size tile_bytes = 12 * 1024;
	static constexpr unsigned warp = 32;

	/* The records that so many consecutive calls can span. */
	__host__ __device__ static constexpr size span(size count)
	{
		return (count + User::each - 2) / User::each * User::stride + User::history + 1;
	}

	/* The calls for a block, or 0 if not even one fits. */
	__host__ __device__ static constexpr unsigned fitting(bool with_records)
	{
		unsigned count = 1024;
		for (; count > 0; count /= 2) {
			const size results =
				count * (sizeof(out) + (sizeof(out) % 32 == 0 ? out_align : 0));
			const size records = with_records ? span(count) * sizeof(in) : 0;
			if (results + records <= shared_bytes &&
			    (results <= tile_bytes || count <= warp))
				break;
		}
		return count;
	}

	static constexpr bool stages = User::stride <= User::history && fitting(true) >= warp;
	static constexpr unsigned calls = fitting(stages);
	static constexpr unsigned threads = calls >= 256 ? 256 : calls >= warp ? calls : warp;
	static constexpr unsigned least_blocks = 0;
	static constexpr kernel_shape shape = {threads, calls, User::each};

	static constexpr unsigned width = detail::widest<sizeof(in)>;

	/* Returns where first is then. A barrier must follow. */
	__device__ __forceinline__ static const in *stage(const in *first, const in *last)
	{
		__shared__ alignas(in_align) detail::word<width>
			words[span(calls) * sizeof(in) / width];
		const auto *from =
			reinterpret_cast<const detail::word<width> *>(first - User::history);
		const unsigned count =
			(unsigned(last - first) + User::history + 1) * (sizeof(in) / width);
#pragma unroll 4
		for (unsigned index = threadIdx.x; index < count; index += threads)
			words[index] = from[index];
		return reinterpret_cast<const in *>(words) + User::history;
	}

	/* A small result gathers in registers. In the tile it might be the same memory as the
	 * records, for all the compiler knows, and would be stored after every change. */
	__device__ __forceinline__ static void call(const kernel_launch &launch, unsigned number,
						    const in *record, out *place)
	{
		record = static_cast<const in *>(__builtin_assume_aligned(record, width));
		if constexpr (sizeof(out) <= 64) {
			out result;
			::memset(&result, 0, sizeof(result));
			apply<User>(launch, number, record, &result);
			*place = result;
		} else {
			apply<User>(launch, number, record, place);
		}
	}

	template <bool OnHost>
	__device__ __forceinline__ static void run(const kernel_launch &launch, unsigned piece)
	{
		__shared__ tile<out, calls, threads, out_align> outs;
		const unsigned first = piece * calls;
		const unsigned count = min(calls, launch.count * User::each - first);
		const in *records = record_of<User>(launch, first);
		outs.clear();
		if constexpr (stages)
			records = stage(records, record_of<User>(launch, first + count - 1));
		__syncthreads();
#pragma unroll 1
		for (unsigned index = threadIdx.x; index < count; index += threads) {
			const unsigned skipped = (first + index) / User::each - first / User::each;
			call(launch, first + index, records + size(skipped) * User::stride,
			     &outs[index]);
		}
		outs.store(static_cast<out *>(launch.out) + first, count);
	}
};

} // namespace structpipe
