/* What the settings say of a transform's steps. The signature has the rest. */
#pragma once

#include "compile/debug_info.h"
#include "compile/transform.h"

/* Names the steps and their functions. Without a list there is one, named after lone_function. */
void steps_create(struct transform *transform, const struct transform_settings *settings,
		  const char *lone_function);

/* A definition that steps_complete needs in the debug information. */
#define STEPS_PROBE "const float _Complex structpipe_probe_complex = 0;"

/* Once the signatures are read: works out each count, which may name an enumerator, and the types
 * of each fft. */
int steps_complete(struct transform *transform, const struct transform_settings *settings,
		   struct debug_info *info, struct error *error);

void steps_destroy(struct transform *transform);
