#include "engine/stream_copy.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

#ifdef __SSE2__
#include <emmintrin.h>

#define LINE 64
#define WORTH_STREAMING_BYTES (64 * KIB)

void stream_copy(void *to, const void *from, size_t size)
{
	if (size < WORTH_STREAMING_BYTES || getenv("SP_PLAIN")) { // EXPERIMENT
		memcpy(to, from, size);
		return;
	}
	char *out = to;
	const char *in = from;
	size_t done = -(uintptr_t)out % LINE;
	memcpy(out, in, done);
	for (; done + LINE <= size; done += LINE) {
		__builtin_prefetch(in + done + 2 * KIB, 0, 2);
#pragma GCC unroll 4
		for (size_t i = done; i < done + LINE; i += sizeof(__m128i))
			_mm_stream_si128((__m128i *)(out + i),
					 _mm_loadu_si128((const __m128i *)(in + i)));
	}
	memcpy(out + done, in + done, size - done);
	_mm_sfence();
}

#else

void stream_copy(void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
}

#endif
