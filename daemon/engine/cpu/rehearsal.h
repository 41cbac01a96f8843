/* Takes a sample through a transform a step at a time, and tries each step's bounds on the records
 * that really reach it before it runs. */
#pragma once

#include "engine/cpu/bounds.h"
#include "engine/cpu/merge_trial.h"

struct rehearsal {
	struct bounds_verdict verdicts[SETTINGS_MAX_STEPS];
	struct merge_verdict merges[SETTINGS_MAX_STEPS];
	const struct step *culprit; /* That reaches outside, and so ended it; or NULL. */
};

/* The calling thread must have no guard. */
int rehearsal_run(const struct transform *transform, const void *records, size_t count,
		  struct rehearsal *rehearsal, struct error *error);
