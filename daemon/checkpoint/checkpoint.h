/* What a transform's steps remember at one place in the stream, step by step and with the layouts
 * that explain it. Unlike an image it needs no transform, and suits any plan. Any thread. */
#pragma once

#include "base/text.h"
#include "compile/transform.h"
#include "engine/state/image.h"

/* How a step with a store tells the time. */
struct saved_time {
	enum time_source source;
	char *field; /* Or NULL. */
	bool is_float;
	double unit;   /* In ns; 0 if it has none. */
	int64_t slide; /* A stamp; 0 unless it has windows of some length. */
	size_t slides;
};

struct saved_step {
	char *name;
	uint64_t position; /* Whole records of its input so far. */

	/* Its last records, and then the bytes that it has of the next. */
	struct layout *in; /* NULL, like past, if there are none of either. */
	size_t history, incomplete;
	unsigned char *past;

	enum keeping_kind kind; /* The rest is zero for KEEPS_NOTHING. */
	struct layout *key;     /* As in checkpoint/key.h. */
	struct layout *cell;
	size_t cells;
	struct saved_time time;
	struct store_image store;
};

struct checkpoint {
	uint64_t taken_at; /* Nanoseconds since 1970. */
	struct saved_step steps[SETTINGS_MAX_STEPS];
	size_t step_count;
};

/* Takes the image, which may be of an earlier version of the transform. Copies no entries. */
struct checkpoint *checkpoint_create(const struct transform *transform, struct image *image);
void checkpoint_destroy(struct checkpoint *checkpoint);

/* By its name, or NULL. */
struct saved_step *checkpoint_find(struct checkpoint *checkpoint, const char *name);
void checkpoint_forget(struct checkpoint *checkpoint, struct saved_step *step);

/* Makes a decoded one an image for any transform to which all of it carries over.
 * Otherwise it fails with the cause. Either way the checkpoint is fit only to be destroyed. */
int checkpoint_restore(struct checkpoint *checkpoint, const struct transform *transform,
		       struct image **image, struct error *error);

/* To the bytes that docs/state-file.md describes, which the caller frees, and back. Encoding sorts
 * the entries, and fails only for want of memory. The bytes to decode may be anything. */
int checkpoint_encode(struct checkpoint *checkpoint, struct blob *bytes, struct error *error);
int checkpoint_decode(const void *bytes, size_t size, struct checkpoint **checkpoint,
		      struct error *error);

static inline size_t saved_step_past_size(const struct saved_step *step)
{
	return step->in != NULL ? step->history * step->in->size + step->incomplete : 0;
}
