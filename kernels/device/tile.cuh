/* Coalesced access to an array of structs, for any CUDA kernel (C++17, no other header needed).
 *
 * A block moves a tile of consecutive records between global and shared memory in aligned 16-byte
 * accesses, whatever the record's size, and each thread takes whole records from the tile.
 * docs/coalescing.md has an example. */
#pragma once

namespace structpipe
{
namespace detail
{

template <unsigned Size>
struct alignas(Size) word {
	unsigned part[Size / 4];
};
template <>
struct word<2> {
	unsigned short part;
};
template <>
struct word<1> {
	unsigned char part;
};

/* The widest access, of at most 16 bytes, that divides size. */
template <unsigned long long Size>
constexpr unsigned widest = Size % 16 == 0 ? 16 : Size &(0 - Size);

__device__ __forceinline__ bool is_aligned(const void *pointer)
{
	return reinterpret_cast<unsigned long long>(pointer) % 16 == 0;
}

template <unsigned Size>
__device__ __forceinline__ void move(void *to, const void *from)
{
	*static_cast<word<Size> *>(to) = *static_cast<const word<Size> *>(from);
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
constexpr bool has_direct_copy = true;
#else
constexpr bool has_direct_copy = false;
#endif

/* The bytes skip the registers, so a thread can have any number in flight. */
__device__ __forceinline__ void start_direct_copy(void *shared, const void *global)
{
	asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
		     :
		     : "r"(static_cast<unsigned>(__cvta_generic_to_shared(shared))),
		       "l"(__cvta_generic_to_global(global))
		     : "memory");
}

__device__ __forceinline__ void finish_direct_copies()
{
	if constexpr (has_direct_copy)
		asm volatile("cp.async.wait_all;" : : : "memory");
}

} // namespace detail

/* Count records of type T in shared memory, for a one-dimensional block of Threads threads.
 * Declare it __shared__. Every thread of the block calls load and store, with the same arguments;
 * a kernel that fills a tile twice puts __syncthreads() before the second time.
 *
 * Any pointer that is aligned for T works. Full speed needs 16-byte alignment, which holds for
 * every tile of an array from cudaMalloc when Count is a multiple of 16. */
template <class T, unsigned Count, unsigned Threads, unsigned Align = 16>
class tile
{
	/* Records a multiple of 32 bytes apart would share banks. A gap after each row, the fewest
	 * records that end on a 128-byte line, turns the next row to other banks. */
	static constexpr unsigned padding = sizeof(T) % 32 == 0 ? Align : 0;
	static constexpr unsigned row_records = sizeof(T) % 128 == 0  ? 1
						: sizeof(T) % 64 == 0 ? 2
								      : 4;
	static constexpr unsigned row_bytes = row_records * sizeof(T);
	static constexpr unsigned rounds = (Count * sizeof(T) / 16 + Threads - 1) / Threads;
	static constexpr unsigned narrow = detail::widest<alignof(T)>;
	static constexpr unsigned wide = detail::widest<sizeof(T)>;

	alignas(Align) unsigned char bytes[(Count * sizeof(T) + Count / row_records * padding +
					    15) /
					   16 * 16];

	__device__ __forceinline__ unsigned char *at(unsigned offset)
	{
		return bytes + offset + offset / row_bytes * padding;
	}

	/* A block moves whole chunks where global is aligned, and the rest in narrow pieces. */
	__device__ __forceinline__ static unsigned whole_chunks(const void *global, unsigned size)
	{
		return detail::is_aligned(global) ? size / 16 : 0;
	}

	template <class Move>
	__device__ __forceinline__ static void each_chunk(unsigned whole, unsigned first_round,
							  unsigned end_round, Move move)
	{
#pragma unroll
		for (unsigned round = first_round; round < end_round; round++) {
			const unsigned index = round * Threads + threadIdx.x;
			if (round < rounds && index < whole)
				move(round - first_round, index * 16);
		}
	}

	template <class Move>
	__device__ __forceinline__ static void each_leftover(unsigned whole, unsigned size,
							     Move move)
	{
#pragma unroll 1
		for (unsigned offset = whole * 16 + threadIdx.x * narrow; offset < size;
		     offset += Threads * narrow)
			move(offset);
	}

	/* Direct copies are the faster way from the GPU's own memory into a tile without gaps. Into
	 * one with gaps, or over PCIe, they split into more requests than loads into registers do.
	 */
	__device__ __forceinline__ void fetch_chunks(const unsigned char *from, unsigned whole,
						     bool on_host)
	{
		if constexpr (detail::has_direct_copy && padding == 0) {
			if (!on_host)
				return each_chunk(whole, 0, rounds, [&](unsigned, unsigned offset) {
					detail::start_direct_copy(at(offset), from + offset);
				});
		}
		constexpr unsigned held = 16;
#pragma unroll
		for (unsigned round = 0; round < rounds; round += held) {
			detail::word<16> words[held];
			each_chunk(whole, round, round + held, [&](unsigned k, unsigned offset) {
				detail::move<16>(&words[k], from + offset);
			});
			each_chunk(whole, round, round + held, [&](unsigned k, unsigned offset) {
				detail::move<16>(at(offset), &words[k]);
			});
		}
	}

public:
	/* Reads count records, at most Count. On return every thread sees them all. on_host is a
	 * hint that they are in pinned host memory. */
	__device__ __forceinline__ void load(const T *global, unsigned count, bool on_host = false)
	{
		load_bytes(global, count * unsigned(sizeof(T)), on_host);
	}

	/* Waits for every thread to finish with the tile, then writes count records. */
	__device__ __forceinline__ void store(T *global, unsigned count)
	{
		store_bytes(global, count * unsigned(sizeof(T)));
	}

	/* The same for a size in bytes, which may end inside a T. */
	__device__ __forceinline__ void load_bytes(const void *global, unsigned size,
						   bool on_host = false)
	{
		const auto *from = static_cast<const unsigned char *>(global);
		const unsigned whole = whole_chunks(global, size);
		fetch_chunks(from, whole, on_host);
		each_leftover(whole, size, [&](unsigned offset) {
			detail::move<narrow>(at(offset), from + offset);
		});
		detail::finish_direct_copies();
		__syncthreads();
	}

	__device__ __forceinline__ void store_bytes(void *global, unsigned size)
	{
		auto *to = static_cast<unsigned char *>(global);
		const unsigned whole = whole_chunks(global, size);
		__syncthreads();
		each_chunk(whole, 0, rounds, [&](unsigned, unsigned offset) {
			detail::move<16>(to + offset, at(offset));
		});
		each_leftover(whole, size, [&](unsigned offset) {
			detail::move<narrow>(to + offset, at(offset));
		});
	}

	__device__ __forceinline__ T &operator[](unsigned index)
	{
		static_assert(alignof(T) <= Align, "give the tile the record's alignment as Align");
		unsigned offset = index * unsigned(sizeof(T)) + index / row_records * padding;
		return *static_cast<T *>(__builtin_assume_aligned(bytes + offset, wide));
	}

	/* Zeroes the tile. Every thread calls it; a barrier, such as load's, must follow. */
	__device__ __forceinline__ void clear()
	{
		const detail::word<16> zero = {};
		for (unsigned offset = threadIdx.x * 16; offset < sizeof(bytes);
		     offset += Threads * 16)
			detail::move<16>(bytes + offset, &zero);
	}
};

} // namespace structpipe
