/* A hash table of entries that their owners embed, keyed by bytes. It starts zeroed, and allocates
 * only to grow. */
#pragma once

#include <stdbool.h>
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

/* The shortest key that bytes starts with and that accept takes, or NULL. One pass over bytes. */
struct table_entry *
table_find_prefix(const struct table *table, const void *bytes, size_t size,
		  bool (*accept)(const struct table_entry *entry, void *context), void *context);

void table_insert(struct table *table, struct table_entry *entry);
void table_remove(struct table *table, struct table_entry *entry);

/* Calls release on each entry that is left. */
void table_finish(struct table *table, void (*release)(void *entry));
