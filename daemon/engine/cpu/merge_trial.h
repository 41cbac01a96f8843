/* Finds a merge function that does not give what one accumulator would. Results would then depend
 * on how the stream was cut, and nothing would fail. */
#pragma once

#include "compile/transform.h"
#include "engine/cpu/trial_calls.h"
#include "layout/compare.h"

struct merge_verdict {
	size_t tried; /* Merges. */
	bool differs; /* Beyond rounding. */
	/* One accumulator's value is the left one, and record is the position of the last call. */
	struct mismatch mismatch;
};

/* Merges each entry's first few records with ever more of its others. The calling thread has a
 * guard. */
void merge_try(const struct transform *transform, const struct step *step, const char *records,
	       const struct trial_entries *entries, struct merge_verdict *verdict);
