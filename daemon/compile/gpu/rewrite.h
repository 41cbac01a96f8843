/* The passes that make a transform mean on the GPU what it means on the CPU, where C and NVRTC's
 * C++ read the same text differently. They run in this order, each on the text that the one before
 * gave, and what they add is defined in gpu/prelude.cuh, bit_fields.cuh and complex.cuh.
 *
 * A pass that cannot keep the meaning returns -TRANSFORM_CPU_ONLY, with the place and the cure. */
#pragma once

#include "compile/gpu/edits.h"
#include "compile/transform.h"

typedef int rewrite_fn(struct edits *edits, const struct transform *transform, struct error *error);

/* Drops the declarations that neither the glue nor a static assertion leads to, so that a vendor's
 * header may hold what the GPU lacks. */
rewrite_fn rewrite_drop_unused;

/* Changes nothing: refuses what NVRTC would accept and ignore. */
rewrite_fn rewrite_refuse_ignored;

/* Gives the type int to what is a char or a bool in C++, where that can be observed. */
rewrite_fn rewrite_promotions;

/* Replaces #pragma pack and lowered alignments with attributes that NVRTC follows as GCC does. */
rewrite_fn rewrite_packing;

/* Keeps a tag or a member from hiding another name, which in C it cannot; spells out __func__. */
rewrite_fn rewrite_scopes;

/* Gives a bit-field in an expression the type that the CPU's compiler gives it. */
rewrite_fn rewrite_bit_fields;

/* Puts classes in place of the complex types, and gives the arms of ?: a common one. */
rewrite_fn rewrite_complex;

#define rewrite_refuse(token, error, ...)                                                          \
	token_blame(token, error_set(error, TRANSFORM_CPU_ONLY, __VA_ARGS__), error)
