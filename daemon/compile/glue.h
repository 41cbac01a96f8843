/* Generated C that follows a transform on both targets, and gives every step the same face:
 *
 *     structpipe_params, which is char if there is no Params
 *     STRUCTPIPE_HAS_DEFAULTS and STRUCTPIPE_INPUT_SIZE
 *     STRUCTPIPE_BOOLS_input, their number, and structpipe_bool_input(k), the offset of each; the
 *     same for params
 *
 * and, with the number of each step that has a function in place of K:
 *
 *     structpipe_in_K and structpipe_out_K
 *     _Bool structpipe_apply_K(in, i, out, params, n), which is true unless it filters
 *     or structpipe_element_K and structpipe_element_K structpipe_at_K(in, i, params)
 *
 * A histogram's out is its mark. Any other step that keeps something has, in place of apply:
 *
 *     structpipe_cell_K and _Bool structpipe_update_K(in, i, cell, out, params, n)
 *     structpipe_merge_K(into, later), if it merges
 *
 * Both have structpipe_label_K(in, label), which writes the value of the time field and the key.
 */
#pragma once

#include <stdio.h>

#include "compile/transform.h"

#define GLUE_FILE "<structpipe>/glue"
#define GLUE_MAX_TYPES (3 * SETTINGS_MAX_STEPS + 1)

enum glue_target {
	GLUE_CPU,
	GLUE_GPU,
};

/* A step that stays on the CPU need not suit the GPU. */
bool glue_has_step(const struct step *step, enum glue_target target);

struct glue_type {
	struct layout *layout;
	char name[32];  /* "structpipe_in_0" */
	char label[80]; /* For messages: "in", or "unpack's in". */
};

/* Lists the types that the glue names, and returns how many. */
size_t glue_list_types(const struct transform *transform, enum glue_target target,
		       struct glue_type types[GLUE_MAX_TYPES]);

/* Only the typedefs, which need no plan. */
void glue_write_types(const struct transform *transform, enum glue_target target, FILE *out);
void glue_write(const struct transform *transform, enum glue_target target, FILE *out);

void glue_write_label(const struct step *step, size_t index, FILE *out);

/* For the GPU, with the number of the group's first step as K: structpipe_last_K, the type of its
 * results, and structpipe_apply_group_K, which calls all its steps. */
void glue_write_group(const struct transform *transform, const struct group *group, FILE *out);

/* Includes a header of ours for one step, with STRUCTPIPE_OF(name) for structpipe_name_K,
 * STRUCTPIPE_FORM, and the step's STRUCTPIPE_EACH, STRUCTPIPE_HISTORY, STRUCTPIPE_STRIDE,
 * STRUCTPIPE_KEEPS, STRUCTPIPE_MERGES and STRUCTPIPE_LABEL_WORDS. */
void glue_include(const struct transform *transform, const struct step *step, enum step_form form,
		  const char *header, FILE *out);
