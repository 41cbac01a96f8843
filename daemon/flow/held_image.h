/* An image waits for the results from before it to leave the process. Saved any sooner, it would
 * let a crash lose windows that it counts as closed and gone. */
#pragma once

#include "engine/state/image.h"
#include "flow/delivery.h"

/* It starts zeroed. */
struct held_image {
	struct image *image;       /* Or NULL. */
	const struct chunk *chunk; /* The one that made it, until every output is past that. */
	uint64_t taken[SETTINGS_MAX_OUTPUTS]; /* The records that each output had by then. */
};

/* Drops the image that it holds, and takes the chunk's, unless that is NULL. */
void held_image_replace(struct held_image *held, struct chunk *chunk);

/* For the chunk of any event. */
void held_image_note_settled(struct held_image *held, const struct chunk *chunk,
			     const struct delivery *deliveries, size_t count);

bool held_image_is_due(const struct held_image *held, struct delivery *deliveries, size_t count);
struct image *held_image_take(struct held_image *held);
