/* A transform's steps as a picture in text. */
#pragma once

#include <stdio.h>

#include "compile/transform.h"

/* A line for each step and each output, below the step whose records it takes. */
void drawing_print(const struct transform *transform, const struct settings *settings, FILE *out);
