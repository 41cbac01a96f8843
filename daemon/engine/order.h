/* What passes have in common: where each stream stands, and its tail, which is as much of its past
 * as some group still needs. Passes have consecutive tickets, and take turns at each ordered stream
 * by them. Any thread. */
#pragma once

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "compile/plan.h"

struct stream_order {
	alignas(64) _Atomic uint64_t turn; /* The ticket. */
	atomic_uint sleepers;
	pthread_cond_t moved;

	/* For the pass whose turn it is. */
	_Atomic uint64_t position; /* Records so far. */
	unsigned char *tail;
	void *tail_written; /* The back end's, if the tail may still be on its way. */
};

struct order {
	struct stream_order streams[PLAN_MAX_STREAMS];
	uint64_t next_ticket; /* Loop thread only. */
	atomic_bool broken;
	pthread_mutex_t lock;
	void *tails; /* Whole pages, so that they can be pinned; NULL if no stream has a tail. */
	size_t tails_size;
};

/* NULL when there is no memory for the tails. */
struct order *order_create(const struct plan *plan);
void order_destroy(struct order *order);

/* Every pass calls both, once for each ordered stream. False if the order is broken. */
bool order_take_turn(struct order *order, size_t stream, uint64_t ticket);
void order_give_turn(struct order *order, size_t stream);

/* For a pass that cannot take its turns: the others stop waiting. */
void order_break(struct order *order);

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
