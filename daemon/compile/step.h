/* One step of a transform, as its settings and its function's signature together describe it. */
#pragma once

#include "compile/keeping.h"
#include "kernels/cpu/library.h"
#include "layout/layout.h"
#include "settings/settings.h"

#define STEP_MAX_EACH ((size_t)1 << 24) /* And stride, and the values in an fft. */
#define STEP_MAX_HISTORY ((size_t)1 << 20)
#define STEP_MAX_HISTORY_BYTES (64 * MIB)

enum step_form {
	STEP_RECORD,
	STEP_FILTER,
	STEP_ELEMENT,
	STEP_FFT,
};

struct fft_shape {
	size_t rows, columns; /* One row for one dimension. */
	bool is_double, inverse;
};

struct step {
	char *name;
	char *function; /* NULL for an fft. */
	char *place;    /* Of the function, or else of the settings, for messages. */
	struct stream_ref from;
	bool on_cpu;
	bool stays_on_gpu; /* However slow that is. */

	enum step_form form;
	struct layout *in, *out;
	bool takes_index, takes_params, takes_position;
	/* An fft takes a whole transform's values as one record, and each is its results for it. */
	size_t each, history, stride;
	struct fft_shape fft;
	struct keeping keeping;

	const struct structpipe_step *code; /* For the CPU. NULL for an fft. */
};

/* "record", "filter", "element" or "fft". */
const char *step_form_name(enum step_form form);

/* Where it runs, as far as the settings go. */
static inline enum backend_choice step_backend(const struct step *step,
					       const struct engine_settings *engine)
{
	return step->on_cpu ? BACKEND_CPU : engine->backend;
}
