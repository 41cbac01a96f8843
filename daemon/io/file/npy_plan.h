/* How the rows of a .npy array become records. */
#pragma once

#include "base/npy.h"
#include "io/file/match.h"
#include "settings/settings.h"

struct npy_step;

struct npy_plan {
	uint64_t rows;
	size_t row_size;
	size_t item_size; /* A row of a plain array has many items. */
	bool is_verbatim; /* A row is a record already. */

	size_t record_size;
	struct match match;
	struct npy_step *steps;
	size_t step_count;
};

/* Finish the plan even on failure. The layout outlives it. */
int npy_plan_init(struct npy_plan *plan, const struct npy_header *header,
		  const struct layout *layout, const struct setting_list *mappings,
		  struct error *error);
void npy_plan_finish(struct npy_plan *plan);

/* Fails, naming the field, for a value that it cannot hold. */
int npy_plan_convert(const struct npy_plan *plan, const char *row, void *record,
		     struct error *error);
