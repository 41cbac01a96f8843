/* Shares records out among partitions by a key. docs/several-machines.md has the hash. */
#pragma once

#include "compile/keeping.h"

struct spread {
	struct layout_field fields[KEEPING_MAX_KEY_FIELDS];
	size_t field_count, record_size;
	unsigned partitions;
};

/* key is "FIELD[, FIELD]". */
int spread_init(struct spread *spread, const char *key, const struct layout *record,
		unsigned partitions, struct error *error);

/* Calls take for each partition that gets any of the records, with those in their order, as far as
 * the first call that fails. */
int spread_records(const struct spread *spread, const void *records, size_t count,
		   int (*take)(void *context, unsigned partition, const void *records,
			       size_t count),
		   void *context);
