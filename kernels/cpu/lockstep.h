/* Runs a function that is one loop, such as a filter's over its taps, for several records at once:
 * each round for all of them, then the next. Every result comes of the same operations in the same
 * order, but no longer waits for its own last addition, and neighbours share a vector. Compilers do
 * not exchange the two loops themselves for complex numbers or a stride.
 *
 * daemon/compile/lockstep.h has the two macros. They hold the user's names, hence the prefixes. */

/* Eight vectors of results or, where the records are not neighbours, eight results. */
#define STRUCTPIPE_LANES (STRUCTPIPE_STRIDE > 1 ? 8 : STRUCTPIPE_OUT > 4 ? 32 : 64)

__attribute__((noinline, flatten)) static void
STRUCTPIPE_OF(run_lanes)(const STRUCTPIPE_OF(in) *restrict structpipe_in,
			 STRUCTPIPE_OF(out) *restrict structpipe_out,
			 const structpipe_params *restrict structpipe_p)
{
	/* After a memset, GCC would not keep them in registers. */
	STRUCTPIPE_OF(out) structpipe_results[STRUCTPIPE_LANES] = {};
	STRUCTPIPE_LOOP(structpipe_p)
	{
		/* Otherwise GCC merges two rounds, which takes five times as long. */
		__asm__("");
		/* GCC vectorises neighbours best as a loop, and Clang once they are unrolled. */
#if STRUCTPIPE_STRIDE > 1 || defined(__clang__)
#pragma GCC unroll 64
#endif
		for (size_t structpipe_lane = 0; structpipe_lane < STRUCTPIPE_LANES;
		     structpipe_lane++) {
			STRUCTPIPE_ROUND(&structpipe_in[structpipe_lane * STRUCTPIPE_STRIDE],
					 &structpipe_results[structpipe_lane])
		}
	}
	__builtin_memcpy(structpipe_out, structpipe_results, sizeof(structpipe_results));
}

#undef STRUCTPIPE_LOOP
#undef STRUCTPIPE_ROUND
