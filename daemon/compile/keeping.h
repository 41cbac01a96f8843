/* What a step keeps from one call to the next: a state, a window's accumulators, or its bins.
 *
 * It keeps an entry for each key, and in a window for each pane too. An entry has a label, which is
 * a stamp or a pane and then the key, and a value, which is a cell for each index of the step. */
#pragma once

#include "compile/timing.h"
#include "layout/layout.h"

#define KEEPING_MAX_KEY_BYTES 32
#define KEEPING_MAX_LABEL_WORDS (1 + KEEPING_MAX_KEY_BYTES / 8)
#define KEEPING_MAX_KEY_FIELDS 8
#define KEEPING_MAX_RANK 3

enum keeping_kind {
	KEEPS_NOTHING,
	KEEPS_STATE,
	KEEPS_WINDOWS,
	KEEPS_BINS, /* In windows. */
};

/* A member of In or Out, at any depth. */
struct named_field {
	char *path; /* "header.id"; NULL if there is none. */
	struct layout_field place;
};

struct keeping {
	enum keeping_kind kind;
	struct layout *state; /* The State argument. */
	size_t cell_size, cells;

	/* A label holds the key's fields as one big-endian number, with their sign bits flipped, so
	 * that it sorts as the results do. */
	struct named_field keys[KEEPING_MAX_KEY_FIELDS];
	size_t key_count, key_bytes, label_words;
	size_t max_keys; /* For each pane. */

	struct named_field time;
	struct timing timing;
	double unit;   /* The nanoseconds in one of the time's units, or 0. */
	size_t slides; /* In a window. */
	uint64_t idle; /* In ns; 0 for never. */
	char *merge;   /* The function, or NULL. */
	struct named_field window_start, window_end;

	/* A histogram's function makes a mark of each call: its weight, if it has one, and then its
	 * int32_t bin. */
	struct layout *weight;
	size_t bins, mark_size;
};

static inline bool keeping_has_windows(const struct keeping *keeping)
{
	return keeping->kind >= KEEPS_WINDOWS;
}

static inline size_t keeping_value_size(const struct keeping *keeping)
{
	return keeping->cells * keeping->cell_size;
}

/* Where a histogram's record has these. */
#define KEEPING_OUTSIDE_AT 16
#define KEEPING_BINS_AT 24
