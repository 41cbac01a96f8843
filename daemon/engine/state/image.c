#include "engine/state/image.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"

struct image *image_create(const struct plan *plan)
{
	struct image *image = memory_alloc(1, sizeof(*image));
	image->taken_at = clock_wall();
	for (size_t i = 0; i < plan->group_count; i++) {
		const struct keeping *keeping = &plan->groups[i].steps[0]->keeping;
		struct entries empty = entries_empty(keeping);
		image->stores[i] = (struct store_image){
			keeping->state != NULL ? layout_copy(keeping->state) : NULL, TIMELINE_START,
			empty, empty, INT64_MIN};
	}
	return image;
}

void image_destroy(struct image *image)
{
	if (image == NULL)
		return;
	for (size_t i = 0; i < PLAN_MAX_STREAMS; i++)
		free(image->streams[i].tail);
	for (size_t i = 0; i < PLAN_MAX_GROUPS; i++) {
		layout_destroy(image->stores[i].state);
		entries_finish(&image->stores[i].open);
		entries_finish(&image->stores[i].closed);
	}
	free(image);
}
