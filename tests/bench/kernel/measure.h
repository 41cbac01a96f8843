/* Timing one variant. */
#pragma once

#include "variant.h"

/* Times job.count records, or fewer if the variant is very slow, and checks the output. */
int measure(const struct variant *variant, struct job job, struct result *result,
	    struct error *error);
