/* Which column of a file feeds which leaf of a record. docs/files.md has the rules. */
#pragma once

#include <stdint.h>

#include "base/settings.h"
#include "files/leaves.h"

#define MATCH_ZERO SIZE_MAX /* The leaf was mapped to no column. */

struct match_columns {
	char *const *names; /* NULL if they have none: then they go by position. */
	size_t count;
};

/* Fails unless each mapping is "FIELD=COLUMN" for a field that the record has. */
int match_check_mappings(const struct leaves *leaves, const struct setting_list *mappings,
			 struct error *error);

/* Sets column_of[leaf] for each leaf. On failure *found tells how near it came, in leaves. */
int match_find(const struct leaves *leaves, const struct setting_list *mappings,
	       struct match_columns columns, size_t *column_of, size_t *found, struct error *error);
