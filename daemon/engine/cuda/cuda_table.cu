#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "engine/cuda/cuda_table.h"

#define TABLE_ITEM static __device__ __forceinline__

/* Skew sends a whole warp to one address. So the lanes that share one agree among themselves, and
 * only the first of them goes to memory. */
struct peers {
	unsigned lanes, first;

	__device__ explicit peers(const void *address)
	{
		lanes = __match_any_sync(__activemask(),
					 reinterpret_cast<unsigned long long>(address));
		first = __ffs(int(lanes)) - 1;
	}

	__device__ bool leads() const
	{
		return threadIdx.x % 32 == first;
	}
};

/* Adds 1, and returns what was there. */
TABLE_ITEM uint32_t table_count(uint32_t *counter)
{
	const peers group(counter);
	const uint32_t before = group.leads() ? atomicAdd(counter, __popc(group.lanes)) : 0;
	return __shfl_sync(group.lanes, before, group.first) +
	       __popc(group.lanes & ((1U << threadIdx.x % 32) - 1));
}

/* Returns what the place holds, after putting number there if it was empty. */
TABLE_ITEM uint32_t table_claim(uint32_t *place, uint32_t number)
{
	uint32_t holder = *static_cast<volatile uint32_t *>(place);
	if (holder != TABLE_NONE)
		return holder;
	const peers group(place);
	if (group.leads())
		holder = atomicCAS(place, TABLE_NONE, number);
	return __shfl_sync(group.lanes, holder == TABLE_NONE ? number : holder, group.first);
}

TABLE_ITEM void table_set_bits(uint64_t *bits, uint64_t more)
{
	if ((more & ~*static_cast<volatile uint64_t *>(bits)) != 0)
		atomicOr(reinterpret_cast<unsigned long long *>(bits), more);
}

template <class Number>
TABLE_ITEM void add_together(Number *place, Number value)
{
	const peers group(place);
	Number sum = value;
	for (unsigned rest = group.lanes & (group.lanes - 1); rest != 0; rest &= rest - 1)
		sum += __shfl_sync(group.lanes, value, __ffs(int(rest)) - 1);
	if (group.leads())
		atomicAdd(place, sum);
}

#define table_add_uint32 add_together<uint32_t>
#define table_add_float add_together<float>
#define table_add_double add_together<double>

TABLE_ITEM void table_add_uint64(uint64_t *place, uint64_t value)
{
	add_together<unsigned long long>(reinterpret_cast<unsigned long long *>(place), value);
}

#include "engine/cuda/table_work.h"

namespace
{

constexpr unsigned threads = 256;

template <void (*Function)(const table_work *, size_t)>
__global__ void each_item(const __grid_constant__ table_work work, size_t items)
{
	const size_t item = size_t(blockIdx.x) * threads + threadIdx.x;
	if (item < items)
		Function(&work, item);
}

struct later {
	__device__ int64_t operator()(int64_t one, int64_t other) const
	{
		return timing_later(one, other);
	}
};

cudaError_t sort(const table_work &work, size_t &size, size_t items, int bits, cudaStream_t stream)
{
	return cub::DeviceRadixSort::SortPairs(work.scratch, size, work.keys, work.sorted_keys,
					       work.items, work.sorted_items, uint32_t(items), 0,
					       bits, stream);
}

cudaError_t scan(const table_work &work, size_t &size, size_t items, cudaStream_t stream)
{
	return cub::DeviceScan::InclusiveScan(work.scratch, size, work.latest, work.latest, later(),
					      uint32_t(items), stream);
}

} // namespace

cudaError_t cuda_table_run(enum table_operation operation, const struct table_work *work,
			   size_t items, cudaStream_t stream)
{
	if (items == 0)
		return cudaSuccess;
	const auto blocks = unsigned((items + threads - 1) / threads);
	switch (operation) {
#define LAUNCH(name, function)                                                                     \
	case name:                                                                                 \
		each_item<function><<<blocks, threads, 0, stream>>>(*work, items);                 \
		break;
		TABLE_OPERATIONS(LAUNCH)
	}
	return cudaGetLastError();
}

cudaError_t cuda_table_scratch(size_t items, size_t *size)
{
	size_t to_sort = 0, to_scan = 0;
	cudaError_t status = sort(table_work(), to_sort, items, 32, nullptr);
	if (status == cudaSuccess)
		status = scan(table_work(), to_scan, items, nullptr);
	*size = to_sort > to_scan ? to_sort : to_scan;
	return status;
}

cudaError_t cuda_table_sort(const struct table_work *work, size_t items, int bits,
			    cudaStream_t stream)
{
	size_t size = work->scratch_size;
	return sort(*work, size, items, bits, stream);
}

cudaError_t cuda_table_scan(const struct table_work *work, cudaStream_t stream)
{
	size_t size = work->scratch_size;
	return scan(*work, size, work->count, stream);
}
