/* Generated C that follows a transform on both targets, and gives every transform the same face:
 *
 *     STRUCTPIPE_FORM, which is STRUCTPIPE_FORM_RECORD, _FILTER or _ELEMENT
 *     STRUCTPIPE_HAS_DEFAULTS
 *     STRUCTPIPE_BOOLS_in, their number, and structpipe_bool_in(k), the offset of each; the same
 *     for params
 *     structpipe_in, structpipe_out and structpipe_params (char if there is no Params)
 *     _Bool structpipe_apply(in, out, params), which is true in the record form
 *     or structpipe_element and structpipe_element structpipe_at(in, i, params)
 */
#pragma once

#include <stdio.h>

#include "compile/transform.h"

#define GLUE_FILE "<structpipe>/glue"

void glue_write(const struct transform *transform, FILE *out);
