/* The loop that runs a transform on the CPU. Before it come the transform and its glue, which
 * daemon/compile/glue.h describes. It shares a scope with the user's names, hence the prefixes.
 */
#include "library.h"

#define STRUCTPIPE_IN sizeof(structpipe_in)
#define STRUCTPIPE_OUT sizeof(structpipe_out)

/* Records are zeroed, and copied if they are misaligned, in blocks that stay in the first-level
 * cache. A record too large for a block is copied through the daemon's scratch memory. */
#define STRUCTPIPE_BLOCK 8192
#define STRUCTPIPE_FITTING                                                                         \
	(STRUCTPIPE_BLOCK / (STRUCTPIPE_IN > STRUCTPIPE_OUT ? STRUCTPIPE_IN : STRUCTPIPE_OUT))

__attribute__((visibility("default"))) extern struct structpipe_library structpipe_library;

/* -fsanitize=integer-divide-by-zero calls this. Without it the optimiser may assume the division
 * away, and some processors return 0. */
__attribute__((used, noreturn, no_sanitize("integer-divide-by-zero"))) void
__ubsan_handle_divrem_overflow_abort(void *place, void *dividend, void *divisor)
{
	volatile int one = 1, zero = 0;
	one = one / zero;
	__builtin_trap();
}

/* Never inlined, so that aligned and copied records go through the same instructions. */
__attribute__((noinline, flatten)) static void
structpipe_run_block(const structpipe_in *restrict in, structpipe_out *restrict out,
		     uint8_t *restrict keep, size_t count, const structpipe_params *restrict params)
{
#if STRUCTPIPE_FORM == STRUCTPIPE_FORM_ELEMENT
	/* struct output may be packed where its elements are not. */
	struct __attribute__((packed)) structpipe_slot {
		structpipe_element value;
	} *slots = (struct structpipe_slot *)out;
	const uint32_t length = STRUCTPIPE_OUT / sizeof(*slots);
	for (size_t r = 0; r < count; r++)
		for (uint32_t i = 0; i < length; i++)
			slots[r * length + i].value = structpipe_at(&in[r], i, params);
#else
	/* Inside the loop, this would stop GCC from vectorising it. */
	__builtin_memset(out, 0, count * STRUCTPIPE_OUT);
	for (size_t r = 0; r < count; r++) {
		_Bool kept = structpipe_apply(&in[r], &out[r], params);
		if (STRUCTPIPE_FORM == STRUCTPIPE_FORM_FILTER)
			keep[r] = kept;
	}
#endif
}

/* Compiled code takes for granted that a bool holds 0 or 1, and a producer may send any byte. */
static _Bool structpipe_has_odd_bool(const uint8_t *records, size_t count)
{
	uint8_t bits = 0;
	for (size_t r = 0; r < count; r++)
		for (unsigned k = 0; k < STRUCTPIPE_BOOLS_in; k++)
			bits |= records[r * STRUCTPIPE_IN + structpipe_bool_in(k)];
	return bits > 1;
}

static void structpipe_mend_records(uint8_t *records, size_t count)
{
	for (; count > 0; count--, records += STRUCTPIPE_IN)
		for (unsigned k = 0; k < STRUCTPIPE_BOOLS_in; k++)
			records[structpipe_bool_in(k)] = records[structpipe_bool_in(k)] != 0;
}

static void structpipe_mend_params(void *params)
{
	uint8_t *bytes = params;
	for (unsigned k = 0; k < STRUCTPIPE_BOOLS_params; k++)
		bytes[structpipe_bool_params(k)] = bytes[structpipe_bool_params(k)] != 0;
}

static void structpipe_run(const void *in, void *out, uint8_t *keep, size_t count,
			   const void *params)
{
	_Bool copy_in = (uintptr_t)in % _Alignof(structpipe_in) != 0;
	_Bool copy_out = (uintptr_t)out % _Alignof(structpipe_out) != 0;
	_Alignas(256) char in_stack[STRUCTPIPE_BLOCK], out_stack[STRUCTPIPE_BLOCK];
	char *in_block = in_stack;
	char *out_block = out_stack;
	if (STRUCTPIPE_FITTING == 0 && (copy_in || copy_out || STRUCTPIPE_BOOLS_in > 0)) {
		size_t in_room = (STRUCTPIPE_IN + 255) / 256 * 256;
		in_block = structpipe_library.scratch(in_room + STRUCTPIPE_OUT);
		if (!in_block)
			__builtin_trap();
		out_block = in_block + in_room;
	}

	/* A multiple of the widest vector leaves no scalar tail in a full block. */
	const size_t step = STRUCTPIPE_FITTING >= 64 ? STRUCTPIPE_FITTING / 32 * 32
			    : STRUCTPIPE_FITTING > 0 ? STRUCTPIPE_FITTING
						     : 1;
	for (size_t done = 0; done < count; done += step) {
		size_t now = count - done < step ? count - done : step;
		const void *from = (const char *)in + done * STRUCTPIPE_IN;
		void *to = (char *)out + done * STRUCTPIPE_OUT;
		if (copy_in || structpipe_has_odd_bool(from, now)) {
			from = __builtin_memcpy(in_block, from, now * STRUCTPIPE_IN);
			structpipe_mend_records((uint8_t *)in_block, now);
		}
		structpipe_run_block(from, copy_out ? out_block : to,
				     STRUCTPIPE_FORM == STRUCTPIPE_FORM_FILTER ? keep + done : 0,
				     now, params);
		if (copy_out)
			__builtin_memcpy(to, out_block, now * STRUCTPIPE_OUT);
	}
}

#if STRUCTPIPE_FORM == STRUCTPIPE_FORM_FILTER
static size_t structpipe_compact(void *records, const uint8_t *keep, size_t count)
{
	char *bytes = records;
	size_t kept = 0;
	while (kept < count && keep[kept])
		kept++;
	/* From here on kept < r. Copying a small record in vain is cheaper than a wrong guess. */
	for (size_t r = kept + 1; r < count; r++) {
		if (STRUCTPIPE_OUT <= 64 || keep[r])
			__builtin_memcpy(bytes + kept * STRUCTPIPE_OUT, bytes + r * STRUCTPIPE_OUT,
					 STRUCTPIPE_OUT);
		kept += keep[r];
	}
	return kept;
}
#endif

#if STRUCTPIPE_HAS_DEFAULTS
static void structpipe_defaults(void *params)
{
	defaults(params);
}
#endif

struct structpipe_library structpipe_library = {
	.run = structpipe_run,
#if STRUCTPIPE_FORM == STRUCTPIPE_FORM_FILTER
	.compact = structpipe_compact,
#endif
#if STRUCTPIPE_HAS_DEFAULTS
	.defaults = structpipe_defaults,
#endif
	.mend_params = STRUCTPIPE_BOOLS_params > 0 ? structpipe_mend_params : 0,
	.in_align = _Alignof(structpipe_in),
	.out_align = _Alignof(structpipe_out),
	.params_align = _Alignof(structpipe_params),
};
