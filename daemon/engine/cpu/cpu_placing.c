/* cpu_keeping_place. */
#include "engine/cpu/cpu_keeping.h"
#include "engine/state/store.h"

/* Most times lie in the same pane as the one before, so this saves their divisions. */
struct pane_cache {
	int64_t pane, start;
	uint64_t length; /* 0 for floats. */
};

static inline int64_t pane_of(struct pane_cache *cache, const struct timing *timing, int64_t stamp,
			      int64_t before)
{
	if ((uint64_t)stamp - (uint64_t)cache->start < cache->length)
		return cache->pane;
	cache->pane = timing_pane(timing, stamp, before);
	if (!timing->is_float) {
		cache->start = cache->pane * timing->slide + before;
		cache->length = (uint64_t)timing->slide;
	}
	return cache->pane;
}

static inline void note_pane(struct store *store, int64_t pane)
{
	store->panes[(uint64_t)pane % STORE_PANE_SLOTS] = pane;
}

/* Inlined once for floats and once for integers. */
__attribute__((always_inline)) static inline void
place_by_field(const struct keeping_scratch *scratch, const struct pass *pass, size_t group,
	       bool is_float)
{
	const struct keeping *keeping = &pass->plan->groups[group].steps[0]->keeping;
	struct store *store = pass->order->stores[group];
	struct timing timing = keeping->timing;
	timing.is_float = is_float;
	struct timeline line = store->timeline;
	struct pane_cache own = {0}, open = {0};
	const size_t words = keeping->label_words;
	const size_t count = pass_count(pass, pass->calls[group].starts);
	uint64_t *label = scratch->labels;
	size_t late = 0, bad = 0, wild = 0;
	for (size_t r = 0; r < count; r++, label += words) {
		int64_t time = timing_stamp(&timing, (int64_t)*label);
		bool was_wild;
		line.latest = timing_later(line.latest, timing_advance(&timing, line.before_last,
								       line.last, time, &was_wild));
		line.before_last = line.last;
		line.last = time;
		wild += was_wild;
		if (timing.slide == 0) {
			*label = (uint64_t)timing_later(line.latest, time);
			scratch->latest[r] = line.latest;
			wild += time == NO_TIME;
			continue;
		}
		if (line.latest != NO_TIME)
			line.first_open =
				timing_later(line.first_open,
					     pane_of(&open, &timing, line.latest, timing.lateness));
		int64_t pane = time != NO_TIME ? pane_of(&own, &timing, time, 0) : NO_TIME;
		*label = (uint64_t)pane;
		if (time == NO_TIME || pane < line.first_open) {
			scratch->shards[r] = CPU_KEEPING_DROPPED;
			*(time == NO_TIME ? &bad : &late) += 1;
		} else {
			note_pane(store, pane);
		}
	}
	/* store_advance tells from the old one that panes have closed. */
	line.first_open = store->timeline.first_open;
	store->timeline = line;
	struct batch_group *totals = &pass->batch->groups[group];
	totals->dropped[STEP_DROP_LATE] += late;
	totals->dropped[STEP_DROP_BAD_TIME] += bad;
	totals->wild_times += wild;
}

void cpu_keeping_place(const struct keeping_scratch *scratch, const struct pass *pass, size_t group)
{
	const struct step *step = pass->plan->groups[group].steps[0];
	const struct timing *timing = &step->keeping.timing;
	const struct pass_calls *calls = &pass->calls[group];
	struct store *store = pass->order->stores[group];
	if (timing->source == TIME_FIELD) {
		if (timing->is_float)
			place_by_field(scratch, pass, group, true);
		else
			place_by_field(scratch, pass, group, false);
		return;
	}
	struct pane_cache cache = {0};
	for (size_t slice = 0; keeping_has_windows(&step->keeping) && slice < pass->slice_count;
	     slice++) {
		int64_t pane = store_pane_of_slice(store, pass, group, slice);
		for (size_t r = calls->starts[slice]; r < calls->starts[slice + 1]; r++) {
			if (timing->source == TIME_RECORDS)
				pane = pane_of(&cache, timing,
					       (int64_t)(calls->position + r * step->stride), 0);
			scratch->labels[r * step->keeping.label_words] = (uint64_t)pane;
			note_pane(store, pane);
		}
	}
}
