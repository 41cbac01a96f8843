/* Finds a step that reaches outside its arguments. In a batch it would read or overwrite the
 * neighbouring records, and nothing would fail. */
#pragma once

#include "compile/transform.h"
#include "engine/cpu/trial_calls.h"

enum reach {
	REACH_NONE,
	REACH_BEFORE_IN, /* And before its history. */
	REACH_PAST_IN,
	REACH_BEFORE_OUT,
	REACH_PAST_OUT,
	REACH_BEFORE_PARAMS,
	REACH_PAST_PARAMS,
	REACH_BEFORE_STATE,
	REACH_PAST_STATE,
};

struct bounds_verdict {
	size_t tried; /* Records, without those that crash wherever they lie. */
	/* Of the first record that reaches outside, which has this position. */
	enum reach reach;
	size_t position;
	/* Every record reaches the same place, and records of extreme values do too. */
	bool regardless;
};

/* Calls a function on the first few of its records, one at a time, with each argument in turn
 * beside memory that faults. Its history lies before them. entries is NULL unless it keeps
 * something. The calling thread has a guard. */
int bounds_try(const struct transform *transform, const struct step *step, const void *records,
	       size_t count, const struct trial_entries *entries, struct bounds_verdict *verdict,
	       struct error *error);
