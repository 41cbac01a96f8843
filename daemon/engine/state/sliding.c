#include "engine/state/sliding.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "engine/state/bins.h"

struct merging {
	const struct step *step;
	const struct entries *earlier, *later;
	struct entries *merged; /* With room for both. */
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
	for (size_t first = 0, end = 0; first < closed->count; first = end) {
		while (end < closed->count &&
		       entries_time(closed, end) == entries_time(closed, first))
			end++;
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

static void merge_two(void *argument)
{
	const struct merging *self = argument;
	const struct entries *earlier = self->earlier, *later = self->later;
	size_t left = 0, right = 0;
	while (left < earlier->count && right < later->count) {
		int order = entries_compare_keys(entries_label(earlier, left),
						 entries_label(later, right), later->label_words);
		entries_append(self->merged, order <= 0 ? earlier : later,
			       order <= 0 ? left++ : right++, 1);
		if (order != 0)
			continue;
		void *into = entries_value(self->merged, self->merged->count - 1);
		if (self->step->keeping.kind == KEEPS_BINS)
			bins_merge(&self->step->keeping, into, entries_value(later, right++));
		else
			self->step->code->merge(into, entries_value(later, right++));
	}
	entries_append(self->merged, earlier, left, earlier->count - left);
	entries_append(self->merged, later, right, later->count - right);
}

enum guard_result sliding_merge(const struct sliding *sliding, const struct step *step,
				int64_t window, struct entries *merged)
{
	struct entries spare = *merged = entries_empty(&step->keeping);
	enum guard_result result = GUARD_OK;
	for (const struct entries *pane = sliding->panes;
	     result == GUARD_OK && pane < sliding->panes + sliding->count &&
	     entries_time(pane, 0) <= window;
	     pane++) {
		struct entries earlier = *merged;
		*merged = spare;
		merged->count = 0;
		entries_reserve(merged, earlier.count + pane->count);
		result = guard_run(merge_two, &(struct merging){step, &earlier, pane, merged});
		spare = earlier;
	}
	entries_finish(&spare);
	return result;
}

void sliding_copy(const struct sliding *sliding, struct store_image *image)
{
	for (size_t i = 0; i < sliding->count; i++)
		entries_append(&image->closed, &sliding->panes[i], 0, sliding->panes[i].count);
	image->next_window = sliding->next;
}
