/* What one step keeps, wherever its entries are. A pass takes its turn at the store to place its
 * records in time, and on a GPU to queue its work on them. */
#pragma once

#include "engine/pass.h"
#include "engine/state/pane_slots.h"
#include "engine/state/shards.h"
#include "engine/state/windows.h"

/* Why a step's entries are not on the GPU that its back end has. */
enum cpu_reason {
	CPU_NO_REASON,
	CPU_HOT_KEY,
	CPU_FULL,
};

const char *store_describe_reason(enum cpu_reason reason);

/* Any thread may read these. */
struct store_gauges {
	atomic_size_t entries, open_panes;
	_Atomic int64_t latest, first_open; /* As in the timeline. */
	atomic_int cpu_reason;
};

struct store {
	struct turn turn;
	struct store_gauges gauges;
	struct windows *windows; /* Or NULL. */
	/* Records of passes that are in the shards now, each of which may add an entry. */
	atomic_size_t reserved;

	/* For the pass whose turn it is. */
	struct timeline timeline;
	uint64_t heard_at; /* The clock at the last record; 0 once idle has closed the windows. */
	int64_t forgotten_at; /* The time by which expired keys were last removed. */
	struct layout *state; /* Of the cells as they are, which a reload may change. */
	struct shards shards;
	uint64_t shard_ticket;
	int64_t panes[STORE_PANE_SLOTS];
	struct cuda_store *gpu; /* The back end's, or NULL. */
	bool on_gpu;
};

/* NULL when out of memory. */
struct store *store_create(const struct transform *transform, size_t group, struct order *order,
			   size_t threads);
void store_destroy(struct store *store);
void store_break(struct store *store);

/* Before the first pass. Takes what it needs out of the image. */
void store_restore(struct store *store, const struct keeping *keeping, struct store_image *image);

/* What a pass does after its calls. */
struct store_outcome {
	int64_t close_before;      /* Panes; INT64_MAX for all, whatever the time. */
	bool closes;               /* That is more than had closed before. */
	int64_t forget_at;         /* A time by which to remove expired keys, or NO_TIME. */
	struct store_image *image; /* To copy the entries into, or NULL. */
};

/* The rest is for the pass whose turn it is. */

/* The pane of all of a slice's records, where the time is the clock's or the message's. */
int64_t store_pane_of_slice(const struct store *store, const struct pass *pass, size_t group,
			    size_t slice);

/* The time by which keys have expired, as far as the room for others goes, when the latest is this.
 */
int64_t store_forgetting_time(const struct keeping *keeping, int64_t latest);

/* Once the timeline has seen the pass's records, and panes has theirs. */
struct store_outcome store_advance(struct store *store, const struct pass *pass, size_t group);

/* Waits for the passes that are in the shards, and takes all the entries out; then puts any back.
 */
bool store_empty_shards(struct store *store, struct entries *entries);
void store_fill_shards(struct store *store, const struct keeping *keeping, struct entries *entries);

/* Whether the cells are as the pass's version has them; and makes them so, in the shards. */
bool store_fits(const struct store *store, const struct keeping *keeping);
bool store_convert(struct store *store, const struct keeping *keeping);
