/* Functions such as sin come from another library on each back end, so their last bits may differ.
 * The rest of <math.h> and <complex.h> has the same results everywhere. */
#pragma once

#include <stdbool.h>

/* Whether a preprocessed transform names one. */
bool approximations_named(const char *text);
