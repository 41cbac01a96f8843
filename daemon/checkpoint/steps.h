/* Private to this folder: a running step in a checkpoint's terms. */
#pragma once

#include "checkpoint/checkpoint.h"

/* A window that ends with its message leaves nothing to save. */
static inline enum keeping_kind lasting_kind(const struct step *step)
{
	return step->keeping.timing.source != TIME_MESSAGE ? step->keeping.kind : KEEPS_NOTHING;
}

/* Its field is the step's own. */
static inline struct saved_time time_of(const struct keeping *keeping)
{
	return (struct saved_time){keeping->timing.source,   keeping->time.path,
				   keeping->timing.is_float, keeping->unit,
				   keeping->timing.slide,    keeping->slides};
}

/* Whether the results of a group's step depend on how many records it has had. */
bool checkpoint_counts_records(const struct plan *plan, const struct group *group, size_t index);

struct place {
	uint64_t position;
	size_t incomplete; /* Bytes. */
};

/* Where a group's step is, when its source has had so many records. Past the first step, that is
 * known only for one that counts records. */
struct place checkpoint_place_of(const struct plan *plan, const struct group *group, size_t index,
				 uint64_t records);

/* Moves what a step keeps into an image's store, or fails with the cause. */
int checkpoint_restore_store(struct saved_step *saved, const struct step *step,
			     struct store_image *store, struct error *error);
