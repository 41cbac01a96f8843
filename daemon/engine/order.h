/* What passes have in common: where each stream stands, its tail, which is as much of its past as
 * some group still needs, and the store of each step that keeps something. Any thread. */
#pragma once

#include "compile/transform.h"
#include "engine/state/image.h"
#include "engine/turn.h"
#include <sys/queue.h>

struct stream_order {
	struct turn turn;          /* Passes take it if the stream is ordered. */
	_Atomic uint64_t position; /* Records so far. */
	unsigned char *tail;
	void *tail_written; /* The back end's, if the tail may still be on its way. */
};

struct order {
	struct stream_order streams[PLAN_MAX_STREAMS];
	struct store *stores[PLAN_MAX_GROUPS]; /* Or NULL. */
	uint64_t next_ticket;                  /* Loop thread only. */
	void *tails; /* Whole pages, so that they can be pinned; NULL if no stream has a tail. */
	size_t tails_size;
	unsigned char *mapped_tails; /* The back end's: as a kernel addresses them. */
	LIST_ENTRY(order) link;      /* The engine's. */
};

/* For so many passes at a time. NULL when out of memory. */
struct order *order_create(const struct transform *transform, size_t threads);
void order_destroy(struct order *order);

/* For a pass that cannot take its turns: the others stop waiting. */
void order_break(struct order *order);

/* Before the first pass. Takes what it needs out of the image. */
void order_restore(struct order *order, const struct plan *plan, struct image *image);

/* The bytes in a stream's tail, at a position. */
size_t order_tail_size(const struct plan *plan, size_t stream, uint64_t position);

/* How to put the tail in front of a stream's next records, and then make the new one. Offsets are
 * in bytes, from the start of the tail or of those records. */
struct tail_moves {
	size_t fetch_from, fetch_size; /* To just before the records. */
	ptrdiff_t store_from;
	size_t store_to, store_size;
};

struct tail_moves order_plan_moves(const struct plan *plan, size_t stream, uint64_t position,
				   size_t count);

/* The records of its source that a group holds towards an incomplete one of its own. */
size_t order_incomplete(const struct order *order, const struct plan *plan,
			const struct group *group);
