/* A step's entries on the CPU. Keys are spread over shards, which passes visit in order, each
 * taking its turn at one after the other. So as many passes are at work as there are shards, and
 * the calls for one key still come in the order of the stream. */
#pragma once

#include "engine/state/entries.h"
#include "engine/state/label_hash.h"
#include "engine/turn.h"

#define SHARDS_MOST 64

/* The entries of one pane in a shard; without windows, all of the shard's. */
struct key_table {
	int64_t pane;
	struct entries entries;
	uint32_t *index; /* By open addressing: an entry's number plus 1, or 0. */
	size_t mask;
};

struct shard {
	struct turn turn;
	struct key_table *tables; /* By pane. */
	size_t table_count;
	struct key_table spare; /* A closed pane's memory, for the next; or zeroed. */
};

struct shards {
	struct shard *shards;
	size_t count; /* A power of two. */
	uint64_t seed;
	struct entries empty;
	atomic_size_t entries;
};

void shards_init(struct shards *shards, const struct keeping *keeping, size_t threads);
void shards_finish(struct shards *shards);

static inline uint64_t shards_hash(const struct shards *shards, const uint64_t *label, size_t words)
{
	return label_hash(shards->seed, label + 1, words - 1);
}

static inline size_t shards_pick(const struct shards *shards, uint64_t hash)
{
	return (hash >> 24) & (shards->count - 1);
}

/* The place in the index that has the label's key, or where it would go. */
static inline uint32_t *key_table_find(const struct key_table *table, const uint64_t *label,
				       size_t words, uint64_t hash)
{
	for (size_t at = hash >> 32;; at++) {
		uint32_t *place = &table->index[at & table->mask];
		if (*place == 0)
			return place;
		const uint64_t *other = table->entries.labels + (*place - 1) * words;
		size_t word = 1;
		while (word < words && other[word] == label[word])
			word++;
		if (word == words)
			return place;
	}
}

/* The rest is for the pass whose turn it is at the shards concerned. */

/* Adds the table if it is not there, which moves the others but not their entries. */
struct key_table *shards_table(const struct shards *shards, struct shard *shard, int64_t pane);

/* Adds an entry with a zeroed value, and returns its number. Unless the table's entries have the
 * capacity, they move. The caller counts it in shards->entries. */
size_t shards_add(const struct shards *shards, struct key_table *table, const uint64_t *label);

/* Removes the entry that was added to the table last. */
void shards_undo_add(const struct shards *shards, struct key_table *table);

size_t shards_count_pane(const struct shards *shards, int64_t pane);

/* Appends the entries of the panes before a given one, and removes them or not. */
void shards_take(struct shards *shards, struct shard *shard, int64_t before, struct entries *taken);
void shards_copy(const struct shard *shard, struct entries *copy);

/* Removes the entries that have expired by a time. */
void shards_forget(struct shards *shards, struct shard *shard, const struct timing *timing,
		   int64_t time);

/* The shards are empty. They take on the size of the entries' values. */
void shards_fill(struct shards *shards, const struct entries *entries, bool has_panes);
