/* Records of any layout: as text for people, and made up. Any thread. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "layout/layout.h"

/* One line, with its newline: "position=[1 2.5 3] id=7". Numbers read back to the same value; long
 * arrays are abbreviated. */
void layout_print_record(const struct layout *layout, const void *record, FILE *out);

/* One place of a record, in the same form and with no newline. */
void layout_print_value(const struct layout_field *place, const void *record, FILE *out);

/* Plausible records for benchmarks: floats from 0.5 to 2, integers from 1 to 100, valid bools and
 * enums, zero padding; in a union, the first member. Advances *seed, which may start as anything.
 */
void layout_fill_random(const struct layout *layout, void *records, size_t count, uint64_t *seed);
