/* Finds the functions of a transform's steps, and learns their forms and layouts from the compiler.
 */
#pragma once

#include "compile/compiler.h"
#include "compile/transform.h"

/* Reads transform->source, and fills in the steps, the layout of Params and has_defaults. After
 * a failure transform_destroy frees whatever was filled in. */
int signature_read(struct transform *transform, const struct compiler *compiler,
		   struct error *error);
