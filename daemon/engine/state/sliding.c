#include "engine/state/sliding.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "engine/state/bins.h"

struct merging {
	const struct step *step;
	const struct entries *panes;
	size_t *places; /* How far each pane has been read. */
	size_t count;
	struct entries *merged;
};

static void drop_panes(struct sliding *sliding, size_t count)
{
	for (size_t i = 0; i < count; i++)
		entries_finish(&sliding->panes[i]);
	sliding->count -= count;
	if (count > 0)
		memmove(sliding->panes, sliding->panes + count,
			sliding->count * sizeof(*sliding->panes));
}

void sliding_finish(struct sliding *sliding)
{
	drop_panes(sliding, sliding->count);
	free(sliding->panes);
}

void sliding_add(struct sliding *sliding, const struct entries *closed)
{
	for (size_t first = 0, end; first < closed->count; first = end) {
		end = entries_end_of_pane(closed, first);
		sliding->panes =
			memory_resize(sliding->panes, sliding->count + 1, sizeof(*sliding->panes));
		struct entries *pane = &sliding->panes[sliding->count++];
		*pane = (struct entries){closed->label_words, .value_size = closed->value_size};
		entries_append(pane, closed, first, end - first);
	}
}

bool sliding_find(struct sliding *sliding, const struct step *step, int64_t before, int64_t *window)
{
	size_t spent = 0;
	while (spent < sliding->count &&
	       entries_time(&sliding->panes[spent], 0) + (int64_t)step->keeping.slides <=
		       sliding->next)
		spent++;
	drop_panes(sliding, spent);
	if (sliding->count == 0) {
		sliding->next = INT64_MIN;
		return false;
	}
	*window = MAX(sliding->next, entries_time(sliding->panes, 0));
	if (*window >= before)
		return false;
	sliding->next = *window + 1;
	return true;
}

static const uint64_t *next_label(const struct merging *self, size_t pane)
{
	const struct entries *entries = &self->panes[pane];
	return self->places[pane] < entries->count ? entries_label(entries, self->places[pane])
						   : NULL;
}

/* The earliest pane that has the least key still to be read; count if there is none. */
static size_t find_least(const struct merging *self)
{
	const uint64_t *least = NULL;
	size_t found = self->count;
	for (size_t pane = 0; pane < self->count; pane++) {
		const uint64_t *label = next_label(self, pane);
		if (label != NULL &&
		    (least == NULL ||
		     entries_compare_keys(label, least, self->merged->label_words) < 0)) {
			least = label;
			found = pane;
		}
	}
	return found;
}

static void merge_panes(void *argument)
{
	const struct merging *self = argument;
	struct entries *merged = self->merged;
	for (size_t first; (first = find_least(self)) < self->count;) {
		const uint64_t *key = next_label(self, first);
		entries_append(merged, &self->panes[first], self->places[first]++, 1);
		void *into = entries_value(merged, merged->count - 1);
		for (size_t pane = first + 1; pane < self->count; pane++) {
			const uint64_t *label = next_label(self, pane);
			if (label == NULL ||
			    entries_compare_keys(label, key, merged->label_words) != 0)
				continue;
			const void *later = entries_value(&self->panes[pane], self->places[pane]++);
			if (self->step->keeping.kind == KEEPS_BINS)
				bins_merge(&self->step->keeping, into, later);
			else
				self->step->code->merge(into, later);
		}
	}
}

enum guard_result sliding_merge(const struct sliding *sliding, const struct step *step,
				int64_t window, struct entries *merged)
{
	size_t count = 0, most = 0;
	while (count < sliding->count && entries_time(&sliding->panes[count], 0) <= window)
		most += sliding->panes[count++].count;
	*merged = entries_empty(&step->keeping);
	/* The guard may leave at any point, so nothing is allocated under it. */
	entries_reserve(merged, most);
	struct merging merging = {step, sliding->panes, memory_alloc(count, sizeof(size_t)), count,
				  merged};
	enum guard_result result = guard_run(merge_panes, &merging);
	free(merging.places);
	return result;
}

void sliding_copy(const struct sliding *sliding, struct store_image *image)
{
	for (size_t i = 0; i < sliding->count; i++)
		entries_append(&image->closed, &sliding->panes[i], 0, sliding->panes[i].count);
	image->next_window = sliding->next;
}
