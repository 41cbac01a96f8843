/* Coalesced loads and stores, with a transpose by warp shuffles on either side of the transform. */
#pragma once

#include "shuffle_plan.cuh"
#include "units.cuh"

/* A thread has 255 registers, and holds a record, its rotated copy and the result. */
constexpr size_t shuffle_max_size = 256;

__device__ inline uint32_t from_lane(uint32_t unit, unsigned lane)
{
	return __shfl_sync(~0u, unit, lane);
}

__device__ inline uint2 from_lane(uint2 unit, unsigned lane)
{
	return {from_lane(unit.x, lane), from_lane(unit.y, lane)};
}

__device__ inline uint4 from_lane(uint4 unit, unsigned lane)
{
	return {from_lane(unit.x, lane), from_lane(unit.y, lane), from_lane(unit.z, lane),
		from_lane(unit.w, lane)};
}

enum class Rotate {
	up,
	down
};

/* Moves every slot by amount, which is under Limit, a bit at a time: indexing by a variable would
 * push the array out to local memory. */
template <Rotate Way, unsigned Limit, unsigned Step = 1, typename Unit, unsigned N>
__device__ __forceinline__ void rotate(Unit (&slots)[N], unsigned amount)
{
	if constexpr (Step < Limit && Step < N) {
		Unit before[N];
#pragma unroll
		for (unsigned k = 0; k < N; k++)
			before[k] = slots[k];
#pragma unroll
		for (unsigned k = 0; k < N; k++) {
			Unit moved = before[(Way == Rotate::up ? k + N - Step : k + Step) % N];
			if (amount & Step)
				slots[k] = moved;
		}
		rotate<Way, Limit, 2 * Step>(slots, amount);
	}
}

/* Reads the warp's 32 records, starting at first, and leaves each lane with its own. */
template <typename Unit, unsigned N>
__device__ __forceinline__ void warp_load(const Unit *first, Unit (&slots)[N], unsigned lane)
{
	using Plan = ShufflePlan<N>;
	static_assert(Plan::holds());
#pragma unroll
	for (unsigned k = 0; k < N; k++)
		slots[Plan::striped_round(k)] = first[k * warp_lanes + lane];
	if constexpr (N > 1) {
		rotate<Rotate::up, warp_lanes>(slots, lane % N);
#pragma unroll
		for (unsigned round = 0; round < N; round++)
			slots[round] = from_lane(slots[round], Plan::striped_partner(lane, round));
		rotate<Rotate::down, Plan::groups>(slots, Plan::owned_round(lane));
	}
}

template <typename Unit, unsigned N>
__device__ __forceinline__ void warp_store(Unit *first, Unit (&slots)[N], unsigned lane)
{
	using Plan = ShufflePlan<N>;
	static_assert(Plan::holds());
	if constexpr (N > 1) {
		rotate<Rotate::up, Plan::groups>(slots, Plan::owned_round(lane));
#pragma unroll
		for (unsigned round = 0; round < N; round++)
			slots[round] = from_lane(slots[round], Plan::owner_partner(lane, round));
		rotate<Rotate::down, warp_lanes>(slots, lane % N);
	}
#pragma unroll
	for (unsigned k = 0; k < N; k++)
		first[k * warp_lanes + lane] = slots[Plan::striped_round(k)];
}

template <typename T>
__global__ void shuffle_kernel(const typename Units<typename T::In>::Unit *__restrict__ in,
			       typename Units<typename T::Out>::Unit *__restrict__ out)
{
	unsigned lane = threadIdx.x % warp_lanes;
	size_t first = thread_index() - lane;
	Units<typename T::In> record;
	Units<typename T::Out> result;
	warp_load(in + first * record.count, record.unit, lane);
	transform_held<T>(record, result);
	warp_store(out + first * result.count, result.unit, lane);
}

template <typename T>
cudaError_t launch_shuffle(const void *in, void *out, size_t count, cudaStream_t stream)
{
	return launch(shuffle_kernel<T>, count / block_threads, stream, in, out);
}
