/* The loop that runs one step on the CPU. It is included for each, after the transform and its
 * glue, which daemon/compile/glue.h describes. It shares a scope with the user's names, hence the
 * prefixes. */

#define STRUCTPIPE_IN sizeof(STRUCTPIPE_OF(in))
#define STRUCTPIPE_OUT sizeof(STRUCTPIPE_OF(out))
#define STRUCTPIPE_READ (STRUCTPIPE_STRIDE * STRUCTPIPE_IN)
#define STRUCTPIPE_WRITTEN (STRUCTPIPE_EACH * STRUCTPIPE_OUT)

/* Results are zeroed, and copied if they are misaligned, in blocks that stay in the first-level
 * cache. A record too large for a block is copied through the daemon's scratch memory. */
#define STRUCTPIPE_BLOCK 8192
#define STRUCTPIPE_FITTING                                                                         \
	(STRUCTPIPE_BLOCK / (STRUCTPIPE_HISTORY == 0 && STRUCTPIPE_READ > STRUCTPIPE_WRITTEN       \
				     ? STRUCTPIPE_READ                                             \
				     : STRUCTPIPE_WRITTEN))

#undef STRUCTPIPE_LANES
#ifdef STRUCTPIPE_LOOP
#include "lockstep.h"
#endif

/* Never inlined, so that aligned and copied records go through the same instructions. */
__attribute__((noinline, flatten)) static void
STRUCTPIPE_OF(run_block)(const STRUCTPIPE_OF(in) *restrict in, STRUCTPIPE_OF(out) *restrict out,
			 uint8_t *restrict keep, size_t count,
			 const structpipe_params *restrict params, uint64_t position)
{
#if STRUCTPIPE_FORM == STRUCTPIPE_FORM_ELEMENT
	/* struct output may be packed where its elements are not. */
	struct __attribute__((packed)) structpipe_slot {
		STRUCTPIPE_OF(element) value;
	} *slots = (struct structpipe_slot *)out;
	const uint32_t length = STRUCTPIPE_OUT / sizeof(*slots);
	for (size_t r = 0; r < count; r++)
		for (uint32_t i = 0; i < length; i++)
			slots[r * length + i].value = STRUCTPIPE_OF(at)(&in[r], i, params);
#else
#ifdef STRUCTPIPE_LANES
	for (; count >= STRUCTPIPE_LANES; count -= STRUCTPIPE_LANES) {
		STRUCTPIPE_OF(run_lanes)(in, out, params);
		in += STRUCTPIPE_LANES * STRUCTPIPE_STRIDE;
		out += STRUCTPIPE_LANES;
	}
#endif
	/* Inside the loop, this would stop GCC from vectorising it. */
	__builtin_memset(out, 0, count * STRUCTPIPE_WRITTEN);
	for (size_t r = 0; r < count; r++) {
		for (uint32_t i = 0; i < STRUCTPIPE_EACH; i++) {
			_Bool kept = STRUCTPIPE_OF(apply)(&in[r * STRUCTPIPE_STRIDE], i,
							  &out[r * STRUCTPIPE_EACH + i], params,
							  position + r * STRUCTPIPE_STRIDE);
			if (STRUCTPIPE_FORM == STRUCTPIPE_FORM_FILTER)
				keep[r * STRUCTPIPE_EACH + i] = kept;
		}
	}
#endif
}

static void STRUCTPIPE_OF(run)(const void *in, void *out, uint8_t *keep, size_t count,
			       const void *params, size_t position)
{
	_Bool copy_in = STRUCTPIPE_HISTORY == 0 && (uintptr_t)in % _Alignof(STRUCTPIPE_OF(in)) != 0;
	_Bool copy_out = (uintptr_t)out % _Alignof(STRUCTPIPE_OF(out)) != 0;
	_Alignas(256) char in_stack[STRUCTPIPE_BLOCK], out_stack[STRUCTPIPE_BLOCK];
	char *in_block = in_stack;
	char *out_block = out_stack;
	if (STRUCTPIPE_FITTING == 0 && (copy_in || copy_out)) {
		size_t in_room = (STRUCTPIPE_IN + 255) / 256 * 256;
		in_block = structpipe_library.scratch(in_room + STRUCTPIPE_WRITTEN);
		if (!in_block)
			__builtin_trap();
		out_block = in_block + in_room;
	}

	/* A multiple of the widest vector, and of the lanes, leaves no tail in a full block. */
	const size_t most = STRUCTPIPE_FITTING >= 64 ? STRUCTPIPE_FITTING / 64 * 64
			    : STRUCTPIPE_FITTING > 0 ? STRUCTPIPE_FITTING
						     : 1;
	for (size_t done = 0; done < count; done += most) {
		size_t now = count - done < most ? count - done : most;
		const void *from = (const char *)in + done * STRUCTPIPE_READ;
		void *to = (char *)out + done * STRUCTPIPE_WRITTEN;
		if (copy_in)
			from = __builtin_memcpy(in_block, from,
						(now - 1) * STRUCTPIPE_READ + STRUCTPIPE_IN);
		STRUCTPIPE_OF(run_block)
		(from, copy_out ? out_block : to,
		 STRUCTPIPE_FORM == STRUCTPIPE_FORM_FILTER ? keep + done * STRUCTPIPE_EACH : 0, now,
		 params, position + done * STRUCTPIPE_STRIDE);
		if (copy_out)
			__builtin_memcpy(to, out_block, now * STRUCTPIPE_WRITTEN);
	}
}

static size_t STRUCTPIPE_OF(compact)(void *to, const void *from, const uint8_t *keep, size_t count)
{
	size_t kept = 0;
	/* Copying a small record in vain is cheaper than a wrong guess. */
	for (size_t r = 0; r < count; r++) {
		char *place = (char *)to + kept * STRUCTPIPE_OUT;
		const char *result = (const char *)from + r * STRUCTPIPE_OUT;
		if (STRUCTPIPE_OUT <= 64) {
			char held[STRUCTPIPE_OUT <= 64 ? STRUCTPIPE_OUT : 1];
			__builtin_memcpy(held, result, sizeof(held));
			__builtin_memcpy(place, held, sizeof(held));
		} else if (keep[r] && place != result) {
			__builtin_memcpy(place, result, STRUCTPIPE_OUT);
		}
		kept += keep[r];
	}
	return kept;
}
