/* What Python needs to know of a transform. */
#pragma once

#include "compile/transform.h"

/* The text of embed_describe. The caller frees it. */
char *summary_create(const struct transform *transform, size_t tap,
		     const struct settings *settings);
