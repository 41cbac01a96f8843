/* Layouts and records as people and other programs see them. Any thread. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#include "transform/layout.h"
#include "transform/transform.h"

/* A table for each layout: fields, offsets, padding, the parameters' values and the NumPy dtype. */
void transform_describe(const struct transform *transform, FILE *out);

/* docs/transforms.md has the format. The caller owns the reference. */
json_t *transform_describe_json(const struct transform *transform);

/* What numpy.dtype() takes: a string, or a dictionary for a struct or union. An array of those is
 * the list [dictionary, shape], which NumPy wants as a tuple. The caller owns the reference. */
json_t *layout_numpy_dtype(const struct layout *layout);

/* One line, with its newline: "position=[1 2.5 3] id=7". Numbers read back to the same value; long
 * arrays are abbreviated. */
void layout_print_record(const struct layout *layout, const void *record, FILE *out);

/* One place of a record, in the same form and with no newline. */
void layout_print_value(const struct layout_field *place, const void *record, FILE *out);

/* Plausible records for benchmarks: floats from 0.5 to 2, integers from 1 to 100, valid bools and
 * enums, zero padding; in a union, the first member. Advances *seed, which may start as anything.
 */
void layout_fill_random(const struct layout *layout, void *records, size_t count, uint64_t *seed);
