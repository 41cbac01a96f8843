/* A hash table of entries that their owners embed, keyed by bytes. It starts zeroed, and allocates
 * only to grow. */
#pragma once

#include <stddef.h>

struct table_entry {
	const void *key; /* The owner's, and unchanged while the entry is in a table. */
	size_t key_size;
	struct table_entry *next;
};

struct table {
	struct table_entry **buckets;
	size_t bucket_count, count;
};

struct table_entry *table_find(const struct table *table, const void *key, size_t key_size);
void table_insert(struct table *table, struct table_entry *entry);
void table_remove(struct table *table, struct table_entry *entry);

/* Calls release on each entry that is left. */
void table_finish(struct table *table, void (*release)(void *entry));
