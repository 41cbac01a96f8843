/* Which column of a file feeds which leaf of a record. docs/files.md has the rules. */
#pragma once

#include <stdint.h>

#include "io/file/leaves.h"
#include "settings/settings.h"

#define MATCH_ZERO SIZE_MAX /* The leaf was mapped to no column. */

struct match_columns {
	char *const *names; /* NULL if they have none: then they go by position. */
	size_t count;
};

struct match {
	struct leaves leaves;
	size_t *column_of; /* For each leaf. */
	size_t found;      /* How many leaves have a column; after a failure, how near it came. */
};

/* Fails unless the record can be taken apart, and each mapping is "FIELD=COLUMN" for a field that
 * it has. */
int match_check_mappings(const struct layout *layout, const struct setting_list *mappings,
			 struct error *error);

/* The mappings have been checked. Finish the match even on failure; the layout outlives it. */
int match_init(struct match *match, const struct layout *layout,
	       const struct setting_list *mappings, struct match_columns columns,
	       struct error *error);
void match_finish(struct match *match);
