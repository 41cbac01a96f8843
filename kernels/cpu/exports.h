/* What ends a transform's library, after loop.h and the array structpipe_steps. */

/* -fsanitize=integer-divide-by-zero calls this. Without it the optimiser may assume the division
 * away, and some processors return 0. */
__attribute__((used, noreturn, no_sanitize("integer-divide-by-zero"))) void
__ubsan_handle_divrem_overflow_abort(void *place, void *dividend, void *divisor)
{
	volatile int one = 1, zero = 0;
	one = one / zero;
	__builtin_trap();
}

static void structpipe_mend_input(void *records, size_t count)
{
	for (uint8_t *bytes = records; count > 0; count--, bytes += STRUCTPIPE_INPUT_SIZE)
		for (unsigned k = 0; k < STRUCTPIPE_BOOLS_input; k++)
			bytes[structpipe_bool_input(k)] = bytes[structpipe_bool_input(k)] != 0;
}

static void structpipe_mend_params(void *params)
{
	uint8_t *bytes = params;
	for (unsigned k = 0; k < STRUCTPIPE_BOOLS_params; k++)
		bytes[structpipe_bool_params(k)] = bytes[structpipe_bool_params(k)] != 0;
}

#if STRUCTPIPE_HAS_DEFAULTS
static void structpipe_defaults(void *params)
{
	defaults(params);
}
#endif

__attribute__((visibility("default"))) struct structpipe_library structpipe_library = {
	.steps = structpipe_steps,
#if STRUCTPIPE_HAS_DEFAULTS
	.defaults = structpipe_defaults,
#endif
	.mend_input = STRUCTPIPE_BOOLS_input > 0 ? structpipe_mend_input : 0,
	.mend_params = STRUCTPIPE_BOOLS_params > 0 ? structpipe_mend_params : 0,
	.params_align = _Alignof(structpipe_params),
};
