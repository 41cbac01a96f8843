/* A transform as people and other programs see it. Any thread. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "compile/transform.h"

/* The steps, if it has any, and a table for each layout: fields, offsets, padding, the parameters'
 * values and the NumPy dtype. */
void transform_describe(const struct transform *transform, const struct settings *settings,
			FILE *out);

/* docs/transforms.md has the format. The caller owns the reference. */
json_t *transform_describe_json(const struct transform *transform, const struct settings *settings);
