/* What a saved step keeps, as a table with a row for each cell. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "checkpoint/key.h"

/* Must not move. The step outlives it. */
struct state_rows {
	struct layout layout; /* A packed struct of those of the fields below that apply. */
	size_t count;

	const struct saved_step *step;
	struct layout_field fields[4];
	const struct layout_field *time, *key, *index, *cell; /* Or NULL. */
	struct key_map map;
	unsigned char *row;
};

void state_rows_init(struct state_rows *rows, const struct saved_step *step);
void state_rows_finish(struct state_rows *rows);

/* Valid until the next call. */
const void *state_rows_get(struct state_rows *rows, size_t row);
