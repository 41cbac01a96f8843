#include "base/table.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define EMPTY_HASH UINT64_C(0xcbf29ce484222325)

/* FNV-1a, in which a key's hash leads to that of the key with one more byte. */
static uint64_t extend_hash(uint64_t hash, unsigned char byte)
{
	return (hash ^ byte) * UINT64_C(0x100000001b3);
}

static struct table_entry **bucket_of(const struct table *table, const void *key, size_t key_size)
{
	uint64_t hash = EMPTY_HASH;
	for (size_t i = 0; i < key_size; i++)
		hash = extend_hash(hash, ((const unsigned char *)key)[i]);
	return &table->buckets[hash % table->bucket_count];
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

static struct table_entry *search(struct table_entry *entry, const void *key, size_t key_size)
{
	while (entry != NULL &&
	       (entry->key_size != key_size || memcmp(entry->key, key, key_size) != 0))
		entry = entry->next;
	return entry;
}

struct table_entry *table_find(const struct table *table, const void *key, size_t key_size)
{
	return table->count > 0 ? search(*bucket_of(table, key, key_size), key, key_size) : NULL;
}

struct table_entry *
table_find_prefix(const struct table *table, const void *bytes, size_t size,
		  bool (*accept)(const struct table_entry *entry, void *context), void *context)
{
	uint64_t hash = EMPTY_HASH;
	for (size_t length = 0; table->count > 0 && length <= size; length++) {
		if (length > 0)
			hash = extend_hash(hash, ((const unsigned char *)bytes)[length - 1]);
		struct table_entry *entry =
			search(table->buckets[hash % table->bucket_count], bytes, length);
		if (entry != NULL && accept(entry, context))
			return entry;
	}
	return NULL;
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
