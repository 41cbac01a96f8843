/* Places a pass's records in time; cpu_keeping.h is its header. */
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

void cpu_keeping_survey(struct keeping_scratch *scratch, const struct keeping *keeping,
			size_t count)
{
	const struct timing *timing = &keeping->timing;
	scratch->least = NO_TIME;
	if (timing->source != TIME_FIELD || timing->slide == 0 || count < 2)
		return;
	const int64_t negative = timing->is_float ? INT64_MAX : 0; /* See timing_flip. */
	int64_t least = INT64_MAX, most = INT64_MIN;
	for (size_t r = 0; r < count; r++) {
		int64_t time = (int64_t)scratch->labels[r * keeping->label_words];
		time ^= time >> 63 & negative;
		least = MIN(least, time);
		most = MAX(most, time);
	}
	/* What is no time sorts before or after all that is. */
	scratch->least = timing_stamp(timing, timing->is_float ? timing_flip(least) : least);
	scratch->most = timing_stamp(timing, timing->is_float ? timing_flip(most) : most);
}

/* Most passes lie in one open pane and have no wild time, and then the turn need not see each
 * record: from the second on, each vouches for the one before and is vouched for by it. */
static int64_t place_together(const struct keeping_scratch *scratch, const struct pass *pass,
			      size_t group)
{
	const struct keeping *keeping = &pass->plan->groups[group].steps[0]->keeping;
	const struct timing *timing = &keeping->timing;
	struct store *store = pass->order->stores[group];
	struct timeline *line = &store->timeline;
	if (scratch->least == NO_TIME || scratch->most == NO_TIME ||
	    !timing_vouches(timing, scratch->least, scratch->most))
		return NO_TIME;
	bool wild;
	int64_t first = timing_stamp(timing, (int64_t)scratch->labels[0]);
	int64_t latest = timing_advance(timing, line->before_last, line->last, first, &wild);
	latest = timing_later(timing_later(latest, line->latest), scratch->most);
	int64_t pane = timing_pane(timing, scratch->least, 0);
	if (pane != timing_pane(timing, scratch->most, 0) ||
	    pane < timing_later(line->first_open, timing_first_open(timing, latest)))
		return NO_TIME;

	const size_t words = keeping->label_words;
	const uint64_t *end = scratch->labels + pass_count(pass, pass->calls[group].starts) * words;
	line->latest = latest;
	line->last = timing_stamp(timing, (int64_t) * (end - words));
	line->before_last = timing_stamp(timing, (int64_t) * (end - 2 * words));
	pass->batch->groups[group].wild_times += wild;
	note_pane(store, pane);
	return pane;
}

int64_t cpu_keeping_place(const struct keeping_scratch *scratch, const struct pass *pass,
			  size_t group)
{
	const struct step *step = pass->plan->groups[group].steps[0];
	const struct timing *timing = &step->keeping.timing;
	const struct pass_calls *calls = &pass->calls[group];
	struct store *store = pass->order->stores[group];
	if (timing->source == TIME_FIELD) {
		int64_t pane = place_together(scratch, pass, group);
		if (pane == NO_TIME && timing->is_float)
			place_by_field(scratch, pass, group, true);
		else if (pane == NO_TIME)
			place_by_field(scratch, pass, group, false);
		return pane;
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
	return NO_TIME;
}
