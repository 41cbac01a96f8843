/* How a kernel calls a group of steps. User names its types, its counts and its function:
 *
 *	using in, out, params;
 *	static constexpr int form;		an enum step_form
 *	static constexpr unsigned each, history, stride;
 *	static bool apply(const in *, unsigned i, out *, const params *, unsigned long n);
 *	or, in the element form: using element; static element at(const in *, unsigned, const params
 **);
 *
 * The calls of a launch are numbered in the order of their results. */
#pragma once

#include "launch.h"

namespace structpipe
{

constexpr int filter_form = 1;
constexpr int element_form = 2;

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
__device__ __forceinline__ const typename User::in *record_of(const kernel_launch &launch,
							      unsigned call)
{
	return static_cast<const typename User::in *>(launch.in) +
	       static_cast<unsigned long>(call / User::each) * User::stride;
}

template <class User>
__device__ __forceinline__ unsigned long position_of(const kernel_launch &launch, unsigned record)
{
	return (static_cast<unsigned long>(launch.position_high) << 32 | launch.position_low) +
	       static_cast<unsigned long>(record) * User::stride;
}

template <class User>
__device__ __forceinline__ void apply(const kernel_launch &launch, unsigned call,
				      const typename User::in *in, typename User::out *out)
{
	const unsigned record = call / User::each;
	const bool kept = User::apply(in, call % User::each, out, params_of<User>(launch, record),
				      position_of<User>(launch, record));
	if constexpr (User::form == filter_form)
		launch.keep[call] = kept;
}

} // namespace structpipe
