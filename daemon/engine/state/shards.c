#include "engine/state/shards.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

#define LEAST_INDEX 8
#define SPARSE_INDEX ((size_t)1 << 17) /* Places. So many stay in the second-level cache. */

/* A collision costs a wrong guess of the processor's, which in the cache is most of a look-up. */
static size_t places_for(size_t entries)
{
	return MAX(2 * entries, MIN(8 * entries, SPARSE_INDEX));
}

void shards_init(struct shards *shards, const struct keeping *keeping, size_t threads)
{
	*shards = (struct shards){.count = 1, .empty = entries_empty(keeping)};
	while (keeping->key_count > 0 && shards->count < MIN(threads, SHARDS_MOST))
		shards->count *= 2;
	REQUIRE(getentropy(&shards->seed, sizeof(shards->seed)) == 0);
	shards->shards =
		memory_aligned(alignof(struct shard), shards->count * sizeof(struct shard));
	for (size_t i = 0; i < shards->count; i++) {
		shards->shards[i] = (struct shard){0};
		turn_init(&shards->shards[i].turn);
	}
}

static void table_finish(struct key_table *table)
{
	entries_finish(&table->entries);
	free(table->index);
	*table = (struct key_table){0};
}

void shards_finish(struct shards *shards)
{
	for (struct shard *shard = shards->shards; shard < shards->shards + shards->count;
	     shard++) {
		for (size_t i = 0; i < shard->table_count; i++)
			table_finish(&shard->tables[i]);
		table_finish(&shard->spare);
		free(shard->tables);
		turn_finish(&shard->turn);
	}
	free(shards->shards);
}

static void enter(const struct shards *shards, struct key_table *table, size_t entry)
{
	const uint64_t *label = entries_label(&table->entries, entry);
	size_t words = table->entries.label_words;
	*key_table_find(table, label, words, shards_hash(shards, label, words)) =
		(uint32_t)entry + 1;
}

static void rebuild_index(const struct shards *shards, struct key_table *table)
{
	size_t size = LEAST_INDEX;
	while (size < places_for(table->entries.count))
		size *= 2;
	free(table->index);
	table->index = memory_alloc(size, sizeof(*table->index));
	table->mask = size - 1;
	for (size_t i = 0; i < table->entries.count; i++)
		enter(shards, table, i);
}

/* Of the first table whose pane is not before it. */
static size_t find_pane(const struct shard *shard, int64_t pane)
{
	size_t low = 0;
	for (size_t high = shard->table_count; low < high;) {
		size_t middle = (low + high) / 2;
		if (shard->tables[middle].pane < pane)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct key_table *shards_table(const struct shards *shards, struct shard *shard, int64_t pane)
{
	size_t at = find_pane(shard, pane);
	if (at < shard->table_count && shard->tables[at].pane == pane)
		return &shard->tables[at];
	shard->tables =
		memory_resize(shard->tables, shard->table_count + 1, sizeof(*shard->tables));
	struct key_table *table = &shard->tables[at];
	memmove(table + 1, table, (shard->table_count++ - at) * sizeof(*table));
	*table = shard->spare;
	shard->spare = (struct key_table){0};
	table->pane = pane;
	if (table->index == NULL) {
		table->entries = shards->empty;
		rebuild_index(shards, table);
	}
	return table;
}

size_t shards_add(const struct shards *shards, struct key_table *table, const uint64_t *label)
{
	struct entries *entries = &table->entries;
	entries_reserve(entries, entries->count + 1);
	size_t entry = entries->count++;
	memcpy(entries_label(entries, entry), label, entries->label_words * sizeof(*label));
	memset(entries_value(entries, entry), 0, entries->value_size);
	if (places_for(entries->count) > table->mask + 1)
		rebuild_index(shards, table);
	else
		enter(shards, table, entry);
	return entry;
}

/* No other entry's search has had to pass its place. */
void shards_undo_add(const struct shards *shards, struct key_table *table)
{
	const uint64_t *label = entries_label(&table->entries, --table->entries.count);
	size_t words = table->entries.label_words;
	*key_table_find(table, label, words, shards_hash(shards, label, words)) = 0;
}

size_t shards_count_pane(const struct shards *shards, int64_t pane)
{
	size_t count = 0;
	for (struct shard *shard = shards->shards; shard < shards->shards + shards->count;
	     shard++) {
		size_t at = find_pane(shard, pane);
		if (at < shard->table_count && shard->tables[at].pane == pane)
			count += shard->tables[at].entries.count;
	}
	return count;
}

/* The next pane probably has as many keys. One that has shrunk gives its memory back. */
static void retire_table(struct shard *shard, struct key_table *table, bool expects_more)
{
	table_finish(&shard->spare);
	if (!expects_more || table->entries.count < table->entries.capacity / 4) {
		table_finish(table);
		return;
	}
	table->entries.count = 0;
	memset(table->index, 0, (table->mask + 1) * sizeof(*table->index));
	shard->spare = *table;
}

void shards_take(struct shards *shards, struct shard *shard, int64_t before, struct entries *taken)
{
	size_t count = find_pane(shard, before);
	if (count == 0)
		return;
	for (struct key_table *table = shard->tables; table < shard->tables + count; table++) {
		shards->entries -= table->entries.count;
		entries_append(taken, &table->entries, 0, table->entries.count);
		retire_table(shard, table, before != INT64_MAX);
	}
	shard->table_count -= count;
	memmove(shard->tables, shard->tables + count, shard->table_count * sizeof(*shard->tables));
}

void shards_copy(const struct shard *shard, struct entries *copy)
{
	for (size_t i = 0; i < shard->table_count; i++)
		entries_append(copy, &shard->tables[i].entries, 0, shard->tables[i].entries.count);
}

void shards_forget(struct shards *shards, struct shard *shard, const struct timing *timing,
		   int64_t time)
{
	if (shard->table_count == 0)
		return;
	struct entries *entries = &shard->tables->entries;
	size_t count = entries->count;
	for (size_t i = count; i-- > 0;) {
		if (!timing_is_ahead(timing, time, entries_time(entries, i), timing->expire) ||
		    i == --entries->count)
			continue;
		memcpy(entries_label(entries, i), entries_label(entries, entries->count),
		       entries->label_words * sizeof(uint64_t));
		memcpy(entries_value(entries, i), entries_value(entries, entries->count),
		       entries->value_size);
	}
	shards->entries -= count - entries->count;
	if (entries->count < count)
		rebuild_index(shards, shard->tables);
}

void shards_fill(struct shards *shards, const struct entries *entries, bool has_panes)
{
	shards->empty.value_size = entries->value_size;
	for (size_t i = 0; i < entries->count; i++) {
		const uint64_t *label = entries_label(entries, i);
		uint64_t hash = shards_hash(shards, label, entries->label_words);
		struct key_table *table =
			shards_table(shards, &shards->shards[shards_pick(shards, hash)],
				     has_panes ? entries_time(entries, i) : 0);
		size_t entry = shards_add(shards, table, label);
		memcpy(entries_value(&table->entries, entry), entries_value(entries, i),
		       entries->value_size);
	}
	shards->entries += entries->count;
}
