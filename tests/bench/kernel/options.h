/* The command line. */
#pragma once

#include "base/error.h"
#include "plan.h"

struct options {
	const char *json;      /* A path, or NULL. */
	unsigned time_limit_s; /* 0 for none. */
	bool help;
};

/* Marks what is selected in a zeroed plan. */
int options_parse(int argc, char **argv, struct options *options, struct bench_plan *plan,
		  struct error *error);

void options_print_help(void);
