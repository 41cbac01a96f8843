#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static struct table_entry **bucket_of(const struct table *table, const void *key, size_t key_size)
{
	return &table->buckets[text_hash(key, key_size) % table->bucket_count];
}

static void link_entry(struct table *table, struct table_entry *entry)
{
	struct table_entry **bucket = bucket_of(table, entry->key, entry->key_size);
	entry->next = *bucket;
	*bucket = entry;
}

static void grow(struct table *table)
{
	struct table old = *table;
	table->bucket_count = 2 * old.bucket_count + 63;
	table->buckets = memory_alloc(table->bucket_count, sizeof(void *));
	for (size_t i = 0; i < old.bucket_count; i++) {
		for (struct table_entry *entry; (entry = old.buckets[i]) != NULL;) {
			old.buckets[i] = entry->next;
			link_entry(table, entry);
		}
	}
	free(old.buckets);
}

struct table_entry *table_find(const struct table *table, const void *key, size_t key_size)
{
	struct table_entry *entry = table->count > 0 ? *bucket_of(table, key, key_size) : NULL;
	while (entry != NULL &&
	       (entry->key_size != key_size || memcmp(entry->key, key, key_size) != 0))
		entry = entry->next;
	return entry;
}

void table_insert(struct table *table, struct table_entry *entry)
{
	if (table->count++ == table->bucket_count)
		grow(table);
	link_entry(table, entry);
}

void table_remove(struct table *table, struct table_entry *entry)
{
	struct table_entry **link = bucket_of(table, entry->key, entry->key_size);
	while (*link != entry)
		link = &(*link)->next;
	*link = entry->next;
	table->count--;
}

void table_finish(struct table *table, void (*release)(void *entry))
{
	for (size_t i = 0; i < table->bucket_count; i++) {
		for (struct table_entry *entry; (entry = table->buckets[i]) != NULL;) {
			table->buckets[i] = entry->next;
			release(entry);
		}
	}
	free(table->buckets);
	*table = (struct table){0};
}
