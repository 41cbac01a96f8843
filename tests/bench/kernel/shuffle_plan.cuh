/* Who sends what when a warp transposes 32 records of N units with N shuffles.
 *
 * Unit u of the 32 N has two homes. Striped, as a coalesced load leaves it: slot u / 32 of lane
 * u % 32. Owned: slot u % N of lane u / N. It travels in round (u + u / lcm(N, 32)) % N. That
 * gives each lane one unit to send and one to receive in every round, and on both sides the order
 * of the rounds is a fixed order of the slots rotated by an amount that depends on the lane, which
 * registers can do without being indexed. */
#pragma once

#include <numeric>

constexpr unsigned warp_lanes = 32;

constexpr unsigned modular_inverse(unsigned value, unsigned modulus)
{
	unsigned inverse = 0;
	while (inverse * value % modulus != 1 % modulus)
		inverse++;
	return inverse;
}

template <unsigned N>
struct ShufflePlan {
	/* The units fall into groups of lcm(N, 32). */
	static constexpr unsigned groups = std::gcd(N, warp_lanes);
	static constexpr unsigned group_slots = N / groups, group_lanes = warp_lanes / groups;
	static constexpr unsigned inverse = modular_inverse(group_lanes, group_slots);

	/* The round of a striped slot in lane 0; other lanes add their number. */
	__host__ __device__ static constexpr unsigned striped_round(unsigned slot)
	{
		return (slot * warp_lanes + slot / group_slots) % N;
	}

	/* The round of an owner's slot 0; other slots add their number. */
	__host__ __device__ static constexpr unsigned owned_round(unsigned lane)
	{
		return lane / group_lanes;
	}

	/* The lane that holds, striped, what an owner exchanges in a round. */
	__host__ __device__ static constexpr unsigned striped_partner(unsigned lane, unsigned round)
	{
		return (lane * N + (round + N - owned_round(lane)) % N) % warp_lanes;
	}

	/* The lane that owns what a lane, striped, exchanges in a round. */
	__host__ __device__ static constexpr unsigned owner_partner(unsigned lane, unsigned round)
	{
		unsigned first = (round + N - lane % N) % N;
		unsigned slot =
			first % groups * group_slots + first / groups * inverse % group_slots;
		return (slot * warp_lanes + lane) / N;
	}

	/* Both homes of every unit must agree on its round and name each other. */
	__host__ __device__ static constexpr bool holds()
	{
		for (unsigned u = 0; u < warp_lanes * N; u++) {
			unsigned striped = u % warp_lanes, owner = u / N;
			unsigned round = (striped_round(u / warp_lanes) + striped) % N;
			if (round != (owned_round(owner) + u % N) % N ||
			    striped_partner(owner, round) != striped ||
			    owner_partner(striped, round) != owner)
				return false;
		}
		return true;
	}
};
