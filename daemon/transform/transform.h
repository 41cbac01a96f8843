/* A user's transform, compiled: its layouts, its parameters and its code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/file.h"
#include "base/settings.h"

enum transform_form {
	TRANSFORM_RECORD,
	TRANSFORM_FILTER,
	TRANSFORM_ELEMENT,
};

/* Transforms count records on the calling thread. in and out may have any alignment, params has
 * that of Params, and every byte of out is written. A filter writes every record in its place and
 * sets keep[i] to 0 or 1; the other forms ignore keep. This is user code: run it under a guard. */
typedef void transform_run_fn(const void *in, void *out, uint8_t *keep, size_t count,
			      const void *params);

/* Moves the records whose keep[i] is 1 to the front, in order, and returns how many they are. */
typedef size_t transform_compact_fn(void *records, const uint8_t *keep, size_t count);

#define TRANSFORM_MAX_ALIGN 256 /* Of In, Out and Params. */

struct layout;

/* Never changes once loaded, so any thread may read it. */
struct transform {
	char *name; /* The shipped name, or the file's path. */
	enum transform_form form;
	size_t in_size, out_size;
	size_t params_size; /* 0 without a Params argument. */
	struct layout *in_layout, *out_layout, *params_layout;
	void *params; /* Zeroed, then defaults(), then [params]; NULL when params_size is 0. */
	transform_run_fn *run;
	transform_compact_fn *compact; /* Filters only. */

	/* The rest is private to this folder. */
	char *source; /* Preprocessed, so that both targets compile the same text. */
	bool has_defaults;
	enum math_mode math;
	char *cache_folder; /* NULL for the default. */
	void *library;      /* From dlopen. */
};

/* "record", "filter" or "element". */
const char *transform_form_name(enum transform_form form);

/* Compiles for the CPU, or takes the result from the cache. Blocks; any thread. */
int transform_load(const struct transform_settings *settings, struct transform **transform,
		   struct error *error);
void transform_destroy(struct transform *transform);

/* Compiles for a GPU of compute capability sm (90 for 9.0), or takes the result from the cache.
 * Needs NVRTC, and is -ENOTSUP without it or if it does not know sm, but needs no GPU. Blocks; any
 * thread. The caller frees cubin->data. */
int transform_compile_gpu(const struct transform *transform, int sm, struct blob *cubin,
			  struct error *error);

/* Fails, naming the difference, unless the form and all three layouts are the same. */
int transform_check_compatible(const struct transform *running, const struct transform *fresh,
			       struct error *error);

/* Fails, naming the field it would cut, unless size bytes may overwrite the start of Params.
 * Called for every message, so success is quick and allocates nothing. */
int transform_check_params_prefix(const struct transform *transform, size_t size,
				  struct error *error);
