/* A user's transform, compiled: its layouts, its parameters and its code. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/file.h"
#include "settings/settings.h"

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

/* The errno for C to which the GPU would give another meaning. */
#define TRANSFORM_CPU_ONLY EDOM

/* Where C compilers differ, and the GPU follows the one that built for the CPU. */
enum dialect {
	DIALECT_WIDE_BIT_FIELDS_WRAP = 1,     /* Arithmetic keeps to a width of 33 to 63 bits. */
	DIALECT_POSTFIX_PROMOTES = 2,         /* narrow_bit_field++ is an int. */
	DIALECT_ENUMERATORS_SHARE_A_TYPE = 4, /* None is an int unless all fit one. */
};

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
	/* A bool is true whatever byte other than 0 it holds. Both back ends see to that for
	 * records; this does it for parameters, and is NULL if they have no bool. */
	void (*mend_params)(void *params);
	size_t in_bools; /* In a record. */
	bool is_exact;   /* Every operation rounds alike on both back ends. */

	/* The rest is private to this folder. */
	char *source; /* Preprocessed, so that both targets compile the same text. */
	unsigned dialect;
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

struct gpu_code {
	struct blob image; /* A cubin, or PTX for the driver to assemble. */
	bool recursive;    /* So nothing says how much stack it needs. */
	bool fragile; /* It is PTX, and the driver should optimise it no further than level 1. */
};

/* Compiles for a GPU of compute capability sm (90 for 9.0), or takes the result from the cache.
 * Needs NVRTC, and is -ENOTSUP without it or if it does not know sm, but needs no GPU. A file that
 * is at fault gives -EINVAL or -TRANSFORM_CPU_ONLY. Blocks; any thread. The caller frees
 * code->image.data. */
int transform_compile_gpu(const struct transform *transform, int sm, struct gpu_code *code,
			  struct error *error);

/* Fails, naming the difference, unless the form and all three layouts are the same. */
int transform_check_compatible(const struct transform *running, const struct transform *fresh,
			       struct error *error);

/* Fails, naming the field it would cut, unless size bytes may overwrite the start of Params.
 * Called for every message, so success is quick and allocates nothing. */
int transform_check_params_prefix(const struct transform *transform, size_t size,
				  struct error *error);
