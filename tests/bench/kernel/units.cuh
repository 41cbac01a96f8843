/* A record seen as the widest aligned units that an array of such records allows. */
#pragma once

#include <type_traits>

#include "launch.cuh"

template <typename Record>
struct Units {
	using Unit =
		std::conditional_t<sizeof(Record) % 16 == 0, uint4,
				   std::conditional_t<sizeof(Record) % 8 == 0, uint2,
						      std::conditional_t<sizeof(Record) % 4 == 0,
									 uint32_t, uint16_t>>>;
	static constexpr unsigned count = sizeof(Record) / sizeof(Unit);
	static_assert(count * sizeof(Unit) == sizeof(Record), "odd sizes need a byte unit");

	Unit unit[count];
};

/* Runs the transform on a record that a thread holds as an array. The copies compile to nothing. */
template <typename T, typename From, typename To>
__device__ __forceinline__ void transform_held(const From &from, To &to)
{
	typename T::In in;
	typename T::Out out;
	static_assert(sizeof(from) == sizeof(in) && sizeof(to) == sizeof(out));
	memcpy(&in, &from, sizeof(in));
	T::transform(&in, &out);
	memcpy(&to, &out, sizeof(out));
}
