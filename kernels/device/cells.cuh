/* The kernels of a step that keeps something. User is as in call.cuh, and has too:
 *
 *	using cell;
 *	static constexpr bool has_results, merges;
 *	static bool update(const in *, unsigned i, cell *, out *, const params *, unsigned long n);
 *	static void merge(cell *, const cell *);
 *
 * The records come sorted by their entries, and a thread takes a span of CELLS_SPAN for one index.
 * Without merge it makes every call of each entry that starts in its span. With merge it stays in
 * its span, and gathers the calls of an entry that started earlier in a part of its own. Those
 * parts are then merged in the same way, in spans of parts, until none is left. */
#pragma once

#include "call.cuh"
#include "tile.cuh"

#define CELLS_LOOK_AHEAD 8

namespace structpipe
{

/* Works on a copy of a small value, which can then stay in registers. */
template <class T, class Work>
__device__ __forceinline__ void with_value(T *place, bool zeroed, Work work)
{
	if constexpr (sizeof(T) <= 128) {
		using word = detail::word<detail::widest<sizeof(T)>>;
		constexpr unsigned count = sizeof(T) / sizeof(word);
		word words[count];
#pragma unroll
		for (unsigned k = 0; k < count; k++)
			words[k] = zeroed ? word() : reinterpret_cast<const word *>(place)[k];
		T copy;
		::memcpy(&copy, words, sizeof(T));
		work(&copy);
		::memcpy(words, &copy, sizeof(T));
#pragma unroll
		for (unsigned k = 0; k < count; k++)
			reinterpret_cast<word *>(place)[k] = words[k];
	} else {
		if (zeroed)
			::memset(place, 0, sizeof(T));
		work(place);
	}
}

struct cells_thread {
	unsigned span, index;
};

template <class User>
__device__ __forceinline__ cells_thread my_cells()
{
	const unsigned long number =
		blockIdx.x * static_cast<unsigned long>(blockDim.x) + threadIdx.x;
	return {unsigned(number / User::each), unsigned(number % User::each)};
}

template <class User>
__device__ __forceinline__ void update(const kernel_launch &launch, const cells_launch &cells,
				       unsigned at, unsigned index, typename User::cell *cell)
{
	using out = typename User::out;
	unsigned record = cells.records[at];
	if (record & CELLS_EXPIRED)
		::memset(cell, 0, sizeof(*cell));
	record &= ~CELLS_EXPIRED;
	/* One entry's calls wait for each other, and should not wait for memory too. */
	if (!User::merges && at + CELLS_LOOK_AHEAD < cells.count) {
		const unsigned later = cells.records[at + CELLS_LOOK_AHEAD] & ~CELLS_EXPIRED;
		asm volatile("prefetch.L1 [%0];"
			     :
			     : "l"(record_of<User>(launch, later * User::each)));
	}
	const unsigned call = record * User::each + index;
	auto run = [&](out *result) {
		const bool kept = User::update(record_of<User>(launch, call), index, cell, result,
					       params_of<User>(launch, record),
					       position_of<User>(launch, record));
		if constexpr (User::form == filter_form)
			launch.keep[call] = kept;
	};
	if constexpr (User::has_results)
		with_value(static_cast<out *>(launch.out) + call, true, run);
	else
		run(nullptr);
}

template <class User>
__device__ __forceinline__ void update_cells(const kernel_launch &launch, const cells_launch &cells)
{
	using cell = typename User::cell;
	const cells_thread me = my_cells<User>();
	if (me.span >= (cells.count + CELLS_SPAN - 1) / CELLS_SPAN)
		return;
	unsigned at = me.span * CELLS_SPAN;
	const unsigned end = min(at + CELLS_SPAN, cells.count);
	const unsigned stop = User::merges ? end : cells.count;
	const unsigned earlier = at > 0 ? cells.entries[at - 1] : ~0U;
	while (!User::merges && at < end && cells.entries[at] == earlier)
		at++;
	while (at < end) {
		const unsigned entry = cells.entries[at];
		const bool is_part = entry == earlier;
		cell *row =
			is_part ? static_cast<cell *>(cells.parts) +
					  size_t(me.span - 1) * User::each
				: static_cast<cell *>(cells.values) + size_t(entry) * User::each;
		with_value(row + me.index, is_part, [&](cell *value) {
			do
				update<User>(launch, cells, at++, me.index, value);
			while (at < stop && cells.entries[at] == entry);
		});
	}
}

/* The parts of this round lie a pitch of records apart. One is there if its entry started at least
 * reach records before it. A thread looks at one place, and if an entry's parts in a span of places
 * start there, it merges them. */
template <class User>
__device__ __forceinline__ void merge_parts(const cells_launch &cells, unsigned pitch,
					    unsigned reach)
{
	using cell = typename User::cell;
	const cells_thread me = my_cells<User>();
	size_t at = size_t(me.span) * pitch;
	auto part = [&] {
		return static_cast<cell *>(cells.parts) + (at / CELLS_SPAN - 1) * User::each +
		       me.index;
	};
	auto goes_back = [&](size_t distance) {
		return at >= distance && cells.entries[at - distance] == cells.entries[at];
	};
	if (at >= cells.count || !goes_back(reach))
		return;
	const bool stays_part = goes_back(size_t(reach) + pitch);
	if (stays_part && me.span % CELLS_SPAN != 0)
		return;
	const unsigned entry = cells.entries[at];
	const size_t end =
		min(at + size_t(CELLS_SPAN - me.span % CELLS_SPAN) * pitch, size_t(cells.count));
	cell *into = stays_part ? part()
				: static_cast<cell *>(cells.values) + size_t(entry) * User::each +
					  me.index;
	at += stays_part ? pitch : 0;
	with_value(into, false, [&](cell *value) {
		for (; at < end && cells.entries[at] == entry; at += pitch)
			User::merge(value, part());
	});
}

} // namespace structpipe
