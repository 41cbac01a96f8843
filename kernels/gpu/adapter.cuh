/* Presents the transform and its glue, which daemon/compile/glue.h describes, to the kernel. */

/* A record type as something that can be declared and assigned: not const, and not an array. */
template <class Type>
struct structpipe_plain {
	using type = Type;
};

template <class Type>
struct structpipe_plain<const Type> : structpipe_plain<Type> {
};

template <class Type, unsigned long length>
struct structpipe_plain<Type[length]> {
	struct type {
		typename structpipe_plain<Type>::type items[length];
	};
};

template <class Type, unsigned long length>
struct structpipe_plain<const Type[length]> : structpipe_plain<Type[length]> {
};

struct structpipe_user {
	using in = structpipe_plain<structpipe_c::structpipe_in>::type;
	using out = structpipe_plain<structpipe_c::structpipe_out>::type;
	using params = structpipe_plain<structpipe_c::structpipe_params>::type;
	static constexpr int form = STRUCTPIPE_FORM;

#if STRUCTPIPE_FORM == STRUCTPIPE_FORM_ELEMENT
	using element = structpipe_plain<structpipe_c::structpipe_element>::type;

	static __device__ __forceinline__ element at(const in *record, unsigned i, const params *p)
	{
		return structpipe_c::structpipe_at((const structpipe_c::structpipe_in *)record, i,
						   (const structpipe_c::structpipe_params *)p);
	}
#else
	static __device__ __forceinline__ bool apply(const in *record, out *result, const params *p)
	{
		return structpipe_c::structpipe_apply((const structpipe_c::structpipe_in *)record,
						      (structpipe_c::structpipe_out *)result,
						      (const structpipe_c::structpipe_params *)p);
	}
#endif
};

#include "kernel.cuh"
STRUCTPIPE_DEFINE_KERNELS(structpipe_user)

#if STRUCTPIPE_BOOLS_in > 0
/* Runs first, with a thread for each bool, because compiled code takes for granted that one holds 0
 * or 1. */
extern "C" __global__ void structpipe_mend_kernel(const kernel_launch launch)
{
	const unsigned long long index = blockIdx.x * (unsigned long long)blockDim.x + threadIdx.x;
	const unsigned long long record = index / STRUCTPIPE_BOOLS_in;
	if (record >= launch.count)
		return;
	unsigned char *byte = (unsigned char *)launch.in + record * sizeof(structpipe_user::in) +
			      structpipe_c::structpipe_bool_in(index % STRUCTPIPE_BOOLS_in);
	if (*byte > 1)
		*byte = 1;
}
#endif
