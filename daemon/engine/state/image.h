/* All that a transform's steps remember at one place in the stream, apart from any back end. */
#pragma once

#include "compile/plan.h"
#include "engine/state/entries.h"

struct stream_image {
	uint64_t position; /* 0 unless the stream is ordered. */
	/* Its last bytes, as many as order_tail_size says; from malloc. */
	unsigned char *tail;
	size_t tail_size;
};

/* For a group whose step keeps something. */
struct store_image {
	struct layout *state; /* Its own copy, since a reload may change the step's; or NULL. */
	struct timeline timeline;
	struct entries open; /* In any order. */
	/* Where windows slide: the closed panes that some window still needs, sorted, and the last
	 * pane of the first window that has yet to leave. */
	struct entries closed;
	int64_t next_window;
};

/* Indexed as the plan is. */
struct image {
	uint64_t taken_at; /* Nanoseconds since 1970. */
	struct stream_image streams[PLAN_MAX_STREAMS];
	struct store_image stores[PLAN_MAX_GROUPS];
};

/* As at the start of a stream, but for the tails, which are NULL in place of zeros. */
struct image *image_create(const struct plan *plan);
void image_destroy(struct image *image);
