/* What bench and tune share: the options that describe the load, and setting a survey up. */
#pragma once

#include "cli/sample.h"
#include "measure/survey.h"

#define SURVEY_OPTIONS                                                                             \
	{"records", "N", "in each message (as many as make 1.25 MiB)"},                            \
		{"producers", "N", "at once (one for each input endpoint)"},                       \
		{"seconds", "TIME", "for each measurement (1)"}, {"json", NULL, "print JSON"},     \
		SAMPLE_OPTIONS

/* Close it on failure too. */
int survey_open(struct survey *survey, const struct cli *cli, struct error *error);

/* Warns if results differed by more than rounding explains. */
void survey_close(struct survey *survey);
