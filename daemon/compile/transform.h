/* A user's transform, compiled: its steps, their layouts, its parameters and its code. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "compile/plan.h"

/* What a client may expect of the results of the first tap. */
enum transform_form {
	TRANSFORM_RECORD,  /* One for each record. */
	TRANSFORM_FILTER,  /* At most that. */
	TRANSFORM_ELEMENT, /* Like the first, from a lone function of that form. */
	TRANSFORM_STEPS,   /* As many as transform_most_results says, or fewer. */
};

#define TRANSFORM_MAX_ALIGN 256 /* Of In, Out and Params. */

/* The errno for C to which the GPU would give another meaning. */
#define TRANSFORM_CPU_ONLY EDOM

/* Where C compilers differ, and the GPU follows the one that built for the CPU. */
enum dialect {
	DIALECT_WIDE_BIT_FIELDS_WRAP = 1,     /* Arithmetic keeps to a width of 33 to 63 bits. */
	DIALECT_POSTFIX_PROMOTES = 2,         /* narrow_bit_field++ is an int. */
	DIALECT_ENUMERATORS_SHARE_A_TYPE = 4, /* None is an int unless all fit one. */
	DIALECT_INTEGERS_BECOME_COMPLEX = 8,  /* z + 1 also adds 0 to the imaginary part. */
};

/* Never changes once loaded, so any thread may read it. */
struct transform {
	char *name; /* The shipped name, or the file's path. */
	struct step steps[SETTINGS_MAX_STEPS];
	size_t step_count;
	bool has_steps; /* The settings list them. Otherwise there is one. */
	struct plan plan;

	/* Of the input, and of the first tap. */
	const struct layout *in_layout, *out_layout;
	size_t in_size, out_size;
	enum transform_form form;

	struct layout *params_layout;
	size_t params_size; /* 0 if no step has a Params argument. */
	void *params; /* Zeroed, then defaults(), then [params]; NULL when params_size is 0. */
	/* A bool is true whatever byte other than 0 it holds. These see to that before a step reads
	 * one, and are NULL where there is no bool. */
	void (*mend_input)(void *records, size_t count);
	void (*mend_params)(void *params);
	bool is_exact; /* Every operation of a function rounds alike on both back ends. */

	/* The rest is private to this folder. */
	char *source; /* Preprocessed, so that both targets compile the same text. */
	unsigned dialect;
	bool has_defaults;
	enum math_mode math;
	char *cache_folder; /* NULL for the default. */
	void *library;      /* From dlopen. */
};

/* "record", "filter", "element" or "steps". */
const char *transform_form_name(enum transform_form form);

static inline const struct stream *transform_tap(const struct transform *transform, size_t tap)
{
	return &transform->plan.streams[transform->plan.taps[tap]];
}

static inline size_t transform_stream_of(const struct transform *transform,
					 const struct output_settings *output)
{
	return output->from == SOURCE_INPUT ? PLAN_INPUT
					    : transform->plan.taps[output->from - SOURCE_RESULTS];
}

/* As a "from" spells it: "input", "crop" or "crop.filtered". */
struct short_text transform_stream_name(const struct transform *transform, size_t stream);

/* The most results that a tap gets from a message of so many records; 0 if it grows. */
static inline size_t transform_most_results(const struct transform *transform, size_t tap,
					    size_t records)
{
	return plan_most_of_message(&transform->plan, transform->plan.taps[tap], records);
}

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

/* A driver refuses PTX that is marked with a later version than its own, whatever the code uses.
 * This lowers the mark for a driver of that CUDA version (12040 for 12.4). */
void gpu_code_fit_driver(struct gpu_code *code, int driver_version);

/* Fails, naming the difference, unless the steps have the same forms, counts and layouts. */
int transform_check_compatible(const struct transform *running, const struct transform *fresh,
			       struct error *error);

/* Fails, naming the field it would cut, unless size bytes may overwrite the start of Params.
 * Called for every message, so success is quick and allocates nothing. */
int transform_check_params_prefix(const struct transform *transform, size_t size,
				  struct error *error);
