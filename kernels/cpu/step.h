/* One step's part of the library. It is included for each, after the transform and its glue. */

__attribute__((visibility("default"))) extern struct structpipe_library structpipe_library;

#define STRUCTPIPE_VISITS (STRUCTPIPE_KEEPS && STRUCTPIPE_KEEPS != STRUCTPIPE_KEEPS_BINS)
#if STRUCTPIPE_KEEPS
#include "cells.h"
#endif
#if !STRUCTPIPE_VISITS
#include "loop.h"
#endif

static const struct structpipe_step STRUCTPIPE_OF(step) = {
#if STRUCTPIPE_VISITS
	.visit = STRUCTPIPE_OF(visit),
	.cell_align = _Alignof(STRUCTPIPE_OF(cell)),
#else
	.run = STRUCTPIPE_OF(run),
	.compact = STRUCTPIPE_FORM == STRUCTPIPE_FORM_FILTER ? STRUCTPIPE_OF(compact) : 0,
#endif
#if STRUCTPIPE_KEEPS
	.label = STRUCTPIPE_OF(labels),
#endif
#if STRUCTPIPE_MERGES
	.merge = STRUCTPIPE_OF(merge_value),
#endif
	.in_align = _Alignof(STRUCTPIPE_OF(in)),
	.out_align = _Alignof(STRUCTPIPE_OF(out)),
};
