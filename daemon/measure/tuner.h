/* Searches for the settings that give the highest rate from end to end, one knob at a time. */
#pragma once

#include <stdint.h>

#include "measure/survey.h"

#define TUNER_MAX_CHANGES 8

struct tuning {
	const char *changes[TUNER_MAX_CHANGES + 1]; /* Each "section.key=value"; ends with NULL. */
	double rate_before, rate_after;
	size_t tried, untried; /* Candidates. */
};

/* Starts no trial that would end after the time limit, except the first. Blocks. */
int tuner_search(struct survey *survey, uint64_t time_limit, struct tuning *tuning,
		 struct error *error);
