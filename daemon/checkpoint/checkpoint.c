#include "checkpoint/checkpoint.h"

#include <stdlib.h>

#include "base/memory.h"
#include "checkpoint/key.h"
#include "checkpoint/steps.h"

bool checkpoint_counts_records(const struct plan *plan, const struct group *group, size_t index)
{
	const struct step *step = group->steps[index];
	enum time_source source = step->keeping.timing.source;
	return step->takes_position || step->stride > 1 ||
	       (index == 0 && plan_regroups(plan, group)) ||
	       (keeping_has_windows(&step->keeping) && source != TIME_FIELD &&
		source != TIME_CLOCK);
}

struct place checkpoint_place_of(const struct plan *plan, const struct group *group, size_t index,
				 uint64_t records)
{
	const struct step *first = group->steps[0];
	unsigned __int128 bytes = (unsigned __int128)records * plan->streams[group->source].size;
	uint64_t position = (uint64_t)(bytes / first->in->size);
	if (index == 0)
		return (struct place){position, (size_t)(bytes % first->in->size)};
	return (struct place){.position = howmany(position, first->stride) * first->each};
}

static void take_past(struct saved_step *saved, const struct step *step,
		      const struct stream_image *source)
{
	if (saved->history + saved->incomplete == 0)
		return;
	saved->in = layout_copy(step->in);
	size_t size = saved_step_past_size(saved);
	REQUIRE(size <= source->tail_size);
	saved->past =
		memcpy(memory_resize(NULL, 1, size), source->tail + source->tail_size - size, size);
}

static void take_store(struct saved_step *saved, const struct step *step, struct store_image *store)
{
	saved->kind = lasting_kind(step);
	if (saved->kind == KEEPS_NOTHING)
		return;
	saved->key = key_layout_create(&step->keeping);
	saved->cell = store->state != NULL ? store->state : layout_copy(step->out);
	saved->cells = step->keeping.cells;
	saved->time = time_of(&step->keeping);
	if (saved->time.field != NULL)
		saved->time.field = memory_strdup(saved->time.field);
	saved->store = *store;
	saved->store.state = NULL;
	*store = (struct store_image){0};
}

static void take_group(struct checkpoint *checkpoint, const struct plan *plan, size_t index,
		       struct image *image)
{
	const struct group *group = &plan->groups[index];
	const struct stream_image *source = &image->streams[group->source];
	for (size_t i = 0; i < group->step_count; i++) {
		const struct step *step = group->steps[i];
		struct place place = checkpoint_place_of(plan, group, i, source->position);
		bool remembers = checkpoint_counts_records(plan, group, i) || step->history > 0 ||
				 step->keeping.kind != KEEPS_NOTHING;
		if (!remembers || (place.position == 0 && place.incomplete == 0))
			continue;
		struct saved_step *saved = &checkpoint->steps[checkpoint->step_count++];
		*saved = (struct saved_step){memory_strdup(step->name), place.position,
					     .history = step->history,
					     .incomplete = place.incomplete};
		take_past(saved, step, source);
		take_store(saved, step, &image->stores[index]);
	}
}

struct checkpoint *checkpoint_create(const struct transform *transform, struct image *image)
{
	struct checkpoint *checkpoint = memory_alloc(1, sizeof(*checkpoint));
	checkpoint->taken_at = image->taken_at;
	for (size_t i = 0; i < transform->plan.group_count; i++)
		take_group(checkpoint, &transform->plan, i, image);
	image_destroy(image);
	return checkpoint;
}

struct saved_step *checkpoint_find(struct checkpoint *checkpoint, const char *name)
{
	for (size_t i = 0; i < checkpoint->step_count; i++) {
		if (strcmp(checkpoint->steps[i].name, name) == 0)
			return &checkpoint->steps[i];
	}
	return NULL;
}

void checkpoint_forget(struct checkpoint *checkpoint, struct saved_step *step)
{
	free(step->name);
	layout_destroy(step->in);
	free(step->past);
	layout_destroy(step->key);
	layout_destroy(step->cell);
	free(step->time.field);
	entries_finish(&step->store.open);
	entries_finish(&step->store.closed);
	size_t later = --checkpoint->step_count - (size_t)(step - checkpoint->steps);
	memmove(step, step + 1, later * sizeof(*step));
}

void checkpoint_destroy(struct checkpoint *checkpoint)
{
	while (checkpoint != NULL && checkpoint->step_count > 0)
		checkpoint_forget(checkpoint, checkpoint->steps);
	free(checkpoint);
}
