/* The one reader of numbers, for settings, parameters and CSV cells. Any thread. */
#pragma once

#include <stddef.h>

/* Reads a whole string as C spells a number, with nan, inf and 0x1f; 010 is ten. float_size is that
 * of the float or double to round to, or 0 to keep any 64-bit integer exact. Returns -EINVAL for
 * anything else, and -ERANGE for a number that is too large, or too small unless it is rounded. */
int number_parse(const char *text, size_t float_size, long double *value);
