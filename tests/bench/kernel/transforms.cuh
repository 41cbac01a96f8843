/* The plain C files that the daemon compiles, each included as the body of a struct, so that every
 * kernel and the host loop run the very same text. */
#pragma once

/* Seen here first, the files' own includes do nothing inside a struct. */
#include <stdbool.h>
#include <stdint.h>

#include "kernels/transforms/mirror.h"

#define transform static __host__ __device__ __forceinline__ transform
#define element static __host__ __device__ __forceinline__ element

struct Kinematics {
#include "kernels/transforms/kinematics.c"
	using In = particle;
	using Out = point;
	using Field = uint64_t;
};

template <int RECORD_BYTES>
struct Mix {
#include "mix.c"
	using In = record;
	using Out = record;
	using Field = uint32_t;
};

struct MixPacked {
#include "mix_packed.c"
	using In = record;
	using Out = record;
	using Field = uint16_t;
};

struct MirrorPadFile {
#include "kernels/transforms/mirror_pad.c"
};

struct MirrorUnpadFile {
#include "kernels/transforms/mirror_unpad.c"
};

#undef transform
#undef element

struct MirrorPad : MirrorPadFile {
	using In = matrix;
	static constexpr size_t elements = sizeof(output) / sizeof(float);
	static constexpr size_t in_needed = sizeof(matrix);

	static __host__ __device__ float at(const In *in, uint32_t i)
	{
		params defaults = {};
		return element(in, i, &defaults);
	}
};

struct MirrorUnpad : MirrorUnpadFile {
	using In = padded;
	static constexpr size_t elements = sizeof(output) / sizeof(float);
	static constexpr size_t in_needed = sizeof(output);

	static __host__ __device__ float at(const In *in, uint32_t i)
	{
		return element(in, i);
	}
};
