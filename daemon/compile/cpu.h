/* Builds a transform for this processor and loads it. */
#pragma once

#include "compile/compiler.h"
#include "compile/transform.h"

/* Needs what signature_read fills in. Fills in library, run and compact, and params as defaults()
 * leaves it. After a failure transform_destroy frees whatever was filled in. */
int cpu_load(struct transform *transform, const struct compiler *compiler, struct error *error);
