/* Numbers as text, for settings, parameters and CSV cells. Any thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Reads a whole string as C spells a number, with nan, inf and 0x1f; 010 is ten. float_size is that
 * of the float or double to round to, or 0 to keep any 64-bit integer exact. Returns -EINVAL for
 * anything else, and -ERANGE for a number that is too large, or too small unless it is rounded. */
int number_parse(const char *text, size_t float_size, long double *value);

/* Read a plain decimal number from the start of the text, quickly and to the same value. They
 * return where it ends; NULL leaves the matter to number_parse. */
const char *number_scan_float(const char *text, const char *end, float *value);
const char *number_scan_double(const char *text, const char *end, double *value);
const char *number_scan_integer(const char *text, const char *end, int64_t *value);

#define NUMBER_TEXT_SIZE 32

/* The fewest digits that read back as the same value, without a NUL. Returns their length. With a
 * float_size of 0 the value is a 64-bit integer. */
size_t number_print(long double value, size_t float_size, char text[NUMBER_TEXT_SIZE]);
