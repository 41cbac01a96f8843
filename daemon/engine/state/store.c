#include "engine/state/store.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"

/* Removing expired keys takes a look at every entry, so a large table has it done only so many
 * times in each expire. */
#define FORGETTINGS_PER_EXPIRE 16
#define SMALL_TABLE 1024

const char *store_describe_reason(enum cpu_reason reason)
{
	static const char *const texts[] = {
		[CPU_HOT_KEY] = "so many of its calls share one state that a GPU would be slower",
		[CPU_FULL] = "it has reached max_keys",
	};
	return texts[reason];
}

struct store *store_create(const struct transform *transform, size_t group, struct order *order,
			   size_t threads)
{
	const struct keeping *keeping = &transform->plan.groups[group].steps[0]->keeping;
	struct store *store = memory_aligned(alignof(struct store), sizeof(*store));
	*store = (struct store){
		.gauges = {.latest = NO_TIME, .first_open = INT64_MIN},
		.timeline = TIMELINE_START,
		.forgotten_at = NO_TIME,
		.state = keeping->state != NULL ? layout_copy(keeping->state) : NULL,
	};
	for (size_t i = 0; i < STORE_PANE_SLOTS; i++)
		store->panes[i] = NO_TIME;
	turn_init(&store->turn);
	shards_init(&store->shards, keeping, threads);
	if (keeping_has_windows(keeping) &&
	    (store->windows = windows_create(transform, group, order)) == NULL) {
		store_destroy(store);
		return NULL;
	}
	return store;
}

void store_destroy(struct store *store)
{
	if (store == NULL)
		return;
	windows_destroy(store->windows);
	shards_finish(&store->shards);
	layout_destroy(store->state);
	turn_finish(&store->turn);
	free(store);
}

void store_break(struct store *store)
{
	turn_break(&store->turn);
	for (size_t i = 0; i < store->shards.count; i++)
		turn_break(&store->shards.shards[i].turn);
	if (store->windows != NULL)
		windows_break(store->windows);
}

static void count_open_panes(struct store *store, int64_t first_open)
{
	size_t open = 0;
	for (size_t i = 0; i < STORE_PANE_SLOTS; i++) {
		store->panes[i] = store->panes[i] < first_open ? NO_TIME : store->panes[i];
		open += store->panes[i] != NO_TIME;
	}
	store->gauges.open_panes = open;
}

void store_fill_shards(struct store *store, const struct keeping *keeping, struct entries *entries)
{
	shards_fill(&store->shards, entries, keeping_has_windows(keeping));
	for (size_t i = 0; keeping_has_windows(keeping) && i < entries->count; i++)
		store->panes[(uint64_t)entries_time(entries, i) % STORE_PANE_SLOTS] =
			entries_time(entries, i);
	store->gauges.entries = entries->count;
	entries_finish(entries);
}

void store_restore(struct store *store, const struct keeping *keeping, struct store_image *image)
{
	store->timeline = image->timeline;
	store->gauges.latest = image->timeline.latest;
	store->gauges.first_open = image->timeline.first_open;
	store->heard_at = clock_wall();
	store_fill_shards(store, keeping, &image->open);
	count_open_panes(store, INT64_MIN);
	if (store->windows != NULL)
		windows_restore(store->windows, image);
}

bool store_empty_shards(struct store *store, struct entries *entries)
{
	struct shards *shards = &store->shards;
	uint64_t ticket = store->shard_ticket++;
	*entries = shards->empty;
	for (struct shard *shard = shards->shards; shard < shards->shards + shards->count;
	     shard++) {
		if (!turn_take(&shard->turn, ticket))
			return false;
		shards_take(shards, shard, INT64_MAX, entries);
		turn_give(&shard->turn);
	}
	return true;
}

bool store_fits(const struct store *store, const struct keeping *keeping)
{
	struct error ignored;
	return store->state == NULL ||
	       layout_check_same(store->state, keeping->state, "", &ignored) == 0;
}

bool store_convert(struct store *store, const struct keeping *keeping)
{
	struct entries entries;
	if (!store_empty_shards(store, &entries))
		return false;
	entries_carry(&entries, store->state, keeping->state);
	layout_destroy(store->state);
	store->state = layout_copy(keeping->state);
	store_fill_shards(store, keeping, &entries);
	return true;
}

int64_t store_pane_of_slice(const struct store *store, const struct pass *pass, size_t group,
			    size_t slice)
{
	const struct timing *timing = &pass->plan->groups[group].steps[0]->keeping.timing;
	const struct job *job = pass->slices[slice].job;
	if (timing->source == TIME_MESSAGE)
		return (int64_t)job->number;
	if (timing->source != TIME_CLOCK)
		return 0;
	/* The clock may have been set back. */
	return MAX(timing_pane(timing, (int64_t)job->clock, 0), store->timeline.first_open);
}

int64_t store_forgetting_time(const struct keeping *keeping, int64_t latest)
{
	struct timing rounds = keeping->timing;
	if (latest == NO_TIME || keeping->max_keys <= SMALL_TABLE)
		return latest;
	if (!rounds.is_float) {
		rounds.slide = MAX(rounds.expire / FORGETTINGS_PER_EXPIRE, 1);
		return timing_pane(&rounds, latest, 0) * rounds.slide;
	}
	double round = timing_to_double(rounds.expire) / FORGETTINGS_PER_EXPIRE;
	rounds.slide = timing_from_double(round);
	return MIN(timing_from_double((double)timing_pane(&rounds, latest, 0) * round), latest);
}

static int64_t first_open_after(const struct store *store, const struct pass *pass, size_t group)
{
	const struct timing *timing = &pass->plan->groups[group].steps[0]->keeping.timing;
	const struct slice *last = &pass->slices[pass->slice_count - 1];
	switch (timing->source) {
	case TIME_FIELD:
		return timing_first_open(timing, store->timeline.latest);
	case TIME_RECORDS:
		return timing_pane(timing, (int64_t)pass->calls[group].end, 0);
	case TIME_CLOCK:
		return timing_pane(timing, (int64_t)last->job->clock, 0);
	case TIME_MESSAGE:
		return (int64_t)last->job->number + (last->first + last->count == last->job->count);
	default:
		return INT64_MIN;
	}
}

static bool has_gone_idle(struct store *store, const struct pass *pass, size_t group)
{
	uint64_t idle = pass->plan->groups[group].steps[0]->keeping.idle;
	uint64_t now = pass->slices[pass->slice_count - 1].job->clock;
	if (pass_count(pass, pass->calls[group].starts) > 0)
		store->heard_at = now;
	if (idle == 0 || pass->event != EVENT_TICK || store->heard_at == 0 ||
	    now < store->heard_at + idle)
		return false;
	store->heard_at = 0;
	return true;
}

static void close_panes(struct store *store, const struct pass *pass, size_t group,
			struct store_outcome *outcome)
{
	const struct keeping *keeping = &pass->plan->groups[group].steps[0]->keeping;
	struct timeline *timeline = &store->timeline;
	int64_t first_open = MAX(timeline->first_open, first_open_after(store, pass, group));
	bool idle = has_gone_idle(store, pass, group);
	outcome->close_before = idle || pass->event == EVENT_END ? INT64_MAX : first_open;
	outcome->closes = outcome->close_before > timeline->first_open;
	/* A window that has left must not open again. */
	int64_t latest = timeline->latest != NO_TIME ? timeline->latest : timeline->last;
	if (idle && latest != NO_TIME)
		first_open = MAX(first_open, timing_pane(&keeping->timing, latest, 0) +
						     (int64_t)keeping->slides);
	timeline->first_open = first_open;
	count_open_panes(store, outcome->close_before);
}

struct store_outcome store_advance(struct store *store, const struct pass *pass, size_t group)
{
	const struct keeping *keeping = &pass->plan->groups[group].steps[0]->keeping;
	struct store_outcome outcome = {.forget_at = NO_TIME};
	if (keeping_has_windows(keeping))
		close_panes(store, pass, group, &outcome);
	int64_t time = keeping->timing.expire != 0
			       ? store_forgetting_time(keeping, store->timeline.latest)
			       : NO_TIME;
	if (time > store->forgotten_at)
		outcome.forget_at = store->forgotten_at = time;
	store->gauges.latest = store->timeline.latest;
	store->gauges.first_open = store->timeline.first_open;
	if (pass->event == EVENT_SAVE) {
		outcome.image = &pass->image->stores[group];
		outcome.image->timeline = store->timeline;
		entries_reserve(&outcome.image->open, store->gauges.entries);
	}
	if (pass->event == EVENT_END) {
		store->timeline = TIMELINE_START;
		store->forgotten_at = NO_TIME;
	}
	return outcome;
}
