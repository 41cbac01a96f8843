#include "engine/cpu/cpu_keeping.h"

#include <string.h>

#include "engine/state/bins.h"
#include "engine/state/store.h"

#define BLOCK_RECORDS 256
#define MANY_ENTRIES (1 << 15) /* They then outgrow the cache. */
#define LOOK_AHEAD ((size_t)12)
#define REFUSED 2 /* In place of a filter's answer, for a record without room for its key. */

/* One pass's way through the shards. Records wait in a block, with their values found, until a
 * change of slice or of the tables forces their calls. */
struct walk {
	struct cpu_pass *cpu;
	struct pass *pass;
	size_t group;
	const struct step *step;
	struct store *store;
	const struct keeping_scratch *scratch;
	/* It holds every shard, and so can tell which key is the first too many. */
	bool holds_all;
	int64_t forgotten_at;
	size_t added; /* Entries that shards->entries lacks. */

	struct key_table *table; /* Of the last record. */
	size_t slice, count;
	unsigned records[BLOCK_RECORDS];
	void *values[BLOCK_RECORDS];
	/* Those of the block's records that have added an entry. */
	size_t founder_count;
	unsigned founders[BLOCK_RECORDS];
};

void cpu_keeping_read(struct cpu_pass *cpu, struct pass *pass, size_t group)
{
	const struct step *step = pass->plan->groups[group].steps[0];
	const struct keeping *keeping = &step->keeping;
	struct keeping_scratch *scratch = &cpu->scratch[group];
	const uint32_t *starts = pass->calls[group].starts;
	for (size_t i = 0; i < pass->slice_count; i++) {
		struct chain_call call = cpu_pass_aim(cpu, pass, group, i);
		step->code->label(call.in, scratch->labels + starts[i] * keeping->label_words,
				  call.count);
		if (keeping->kind == KEEPS_BINS && call.count > 0) {
			call.out = scratch->marks + starts[i] * step->each * keeping->mark_size;
			cpu_pass_call(cpu, &call, pass->slices[i].job);
		}
		memset(scratch->shards + starts[i],
		       pass->slices[i].job->fault != 0 ? CPU_KEEPING_DROPPED : 0, call.count);
	}
	cpu_keeping_survey(scratch, keeping, pass_count(pass, starts));
}

struct visit_call {
	const struct structpipe_step *code;
	struct structpipe_visits visits;
};

static void call_visit(void *argument)
{
	const struct visit_call *call = argument;
	call->code->visit(&call->visits);
}

static struct key_table *table_of(const struct walk *walk, const uint64_t *label, uint64_t hash)
{
	const struct shards *shards = &walk->store->shards;
	return shards_table(shards, &shards->shards[shards_pick(shards, hash)],
			    keeping_has_windows(&walk->step->keeping) ? (int64_t)label[0] : 0);
}

/* An entry that has had no call must not leave as a window's result. */
static void undo_entries(struct walk *walk, size_t count)
{
	struct shards *shards = &walk->store->shards;
	size_t words = walk->step->keeping.label_words;
	shards->entries += walk->added - count;
	walk->added = 0;
	while (count-- > 0) {
		const uint64_t *label = walk->scratch->labels + walk->founders[count] * words;
		shards_undo_add(shards, table_of(walk, label, shards_hash(shards, label, words)));
	}
}

/* False if the job has a fault, now or from before. */
static bool call_block(struct walk *walk)
{
	const struct step *step = walk->step;
	struct pass *pass = walk->pass;
	struct job *job = pass->slices[walk->slice].job;
	size_t count = walk->count;
	if (job->fault != 0)
		return false;
	if (step->keeping.kind == KEEPS_BINS) {
		bins_add(&step->keeping, walk->scratch->marks, step->each, walk->records,
			 walk->values, count);
		return true;
	}
	struct chain_call aimed = cpu_pass_aim(walk->cpu, pass, walk->group, walk->slice);
	size_t first = pass->calls[walk->group].starts[walk->slice];
	struct visit_call call = {
		step->code,
		{aimed.in, .first = first, .position = aimed.position,
		 .params = cpu_pass_params(walk->cpu, job), .records = walk->records,
		 .values = walk->values, .count = count},
	};
	if (step->keeping.kind == KEEPS_STATE) {
		call.visits.out = pass->streams[pass->plan->groups[walk->group].out].records +
				  first * step->each * step->out->size;
		call.visits.keep = walk->scratch->keep + first * step->each;
	}
	enum guard_result result = guard_run(call_visit, &call);
	if (result != GUARD_OK)
		job_fail(job, (int)result, (size_t)(step - job->version->transform->steps));
	return result == GUARD_OK;
}

static void make_calls(struct walk *walk)
{
	if (walk->count > 0 && !call_block(walk))
		undo_entries(walk, walk->founder_count);
	walk->count = walk->founder_count = 0;
}

static bool is_full(struct walk *walk, int64_t pane)
{
	struct shards *shards = &walk->store->shards;
	size_t most = walk->step->keeping.max_keys;
	shards->entries += walk->added;
	walk->added = 0;
	return shards->entries >= most && shards_count_pane(shards, pane) >= most;
}

/* Making it may move any entry. */
static bool has_room(struct walk *walk, size_t record, int64_t pane)
{
	const struct keeping *keeping = &walk->step->keeping;
	struct shards *shards = &walk->store->shards;
	if (!walk->holds_all || keeping->key_count == 0 || !is_full(walk, pane))
		return true;
	int64_t time = keeping->timing.expire != 0
			       ? store_forgetting_time(keeping, walk->scratch->latest[record])
			       : NO_TIME;
	if (time <= walk->forgotten_at)
		return false;
	walk->forgotten_at = time;
	make_calls(walk);
	for (size_t i = 0; i < shards->count; i++)
		shards_forget(shards, &shards->shards[i], &keeping->timing, time);
	return !is_full(walk, pane);
}

/* Returns the entry's number plus 1, or 0 if there is no room for it. */
static size_t add_entry(struct walk *walk, struct key_table *table, size_t record,
			const uint64_t *label)
{
	if (!has_room(walk, record, table->pane)) {
		walk->pass->calls[walk->group].refused[walk->slice]++;
		walk->pass->batch->groups[walk->group].dropped[STEP_DROP_TOO_MANY_KEYS]++;
		if (walk->scratch->keep != NULL)
			memset(walk->scratch->keep + record * walk->step->each, REFUSED,
			       walk->step->each);
		return 0;
	}
	if (table->entries.count == table->entries.capacity)
		make_calls(walk);
	walk->added++;
	walk->founders[walk->founder_count++] = (unsigned)record;
	return 1 + shards_add(&walk->store->shards, table, label);
}

static void renew_entry(struct walk *walk, const struct entries *entries, size_t entry,
			int64_t seen)
{
	const struct timing *timing = &walk->step->keeping.timing;
	if (timing_is_ahead(timing, seen, entries_time(entries, entry), timing->expire)) {
		make_calls(walk);
		memset(entries_value(entries, entry), 0, entries->value_size);
	}
	entries_label(entries, entry)[0] = (uint64_t)seen;
}

/* Any record, the long way. */
static void take_record(struct walk *walk, size_t record)
{
	const struct keeping *keeping = &walk->step->keeping;
	const struct shards *shards = &walk->store->shards;
	const uint32_t *starts = walk->pass->calls[walk->group].starts;
	if (walk->scratch->shards[record] == CPU_KEEPING_DROPPED)
		return;
	if (walk->count == BLOCK_RECORDS || record >= starts[walk->slice + 1]) {
		make_calls(walk);
		while (record >= starts[walk->slice + 1])
			walk->slice++;
	}
	const uint64_t *label = walk->scratch->labels + record * keeping->label_words;
	uint64_t hash = shards_hash(shards, label, keeping->label_words);
	struct key_table *table = walk->table = table_of(walk, label, hash);
	size_t entry = *key_table_find(table, label, keeping->label_words, hash);
	if (entry == 0 && (entry = add_entry(walk, table, record, label)) == 0)
		return;
	if (keeping->timing.expire != 0)
		renew_entry(walk, &table->entries, entry - 1, (int64_t)label[0]);
	walk->records[walk->count] = (unsigned)record;
	walk->values[walk->count++] = entries_value(&table->entries, entry - 1);
}

static inline const uint32_t *likely_place(const struct walk *walk, const uint32_t *records,
					   size_t at, size_t words)
{
	const uint64_t *label =
		walk->scratch->labels + (records != NULL ? records[at] : at) * words;
	uint64_t hash = shards_hash(&walk->store->shards, label, words);
	return &walk->table->index[hash >> 32 & walk->table->mask];
}

/* The short way, for as long as records have entries in the last one's table, and the block goes
 * on. Returns where that ends. Inlined for the common lengths of a label. */
__attribute__((always_inline)) static inline size_t
take_known(struct walk *walk, const uint32_t *records, size_t at, size_t end, size_t words)
{
	const struct key_table table = *walk->table;
	const uint64_t seed = walk->store->shards.seed;
	const uint64_t *labels = walk->scratch->labels;
	const uint8_t *shard_of = walk->scratch->shards;
	const size_t slice_end = walk->pass->calls[walk->group].starts[walk->slice + 1];
	const bool is_large = table.entries.count * walk->store->shards.count >= MANY_ENTRIES;
	size_t count = walk->count;
	for (size_t stop = MIN(end, at + BLOCK_RECORDS - count); at < stop; at++) {
		if (is_large && at + 2 * LOOK_AHEAD < end) {
			const uint32_t *first = likely_place(walk, records, at + LOOK_AHEAD, words);
			if (*first != 0)
				__builtin_prefetch(table.entries.labels + (*first - 1) * words);
			__builtin_prefetch(likely_place(walk, records, at + 2 * LOOK_AHEAD, words));
		}
		size_t record = records != NULL ? records[at] : at;
		const uint64_t *label = labels + record * words;
		if (record >= slice_end || (int64_t)label[0] != table.pane ||
		    shard_of[record] == CPU_KEEPING_DROPPED)
			break;
		size_t entry = *key_table_find(&table, label, words,
					       label_hash(seed, label + 1, words - 1));
		if (entry == 0)
			break;
		walk->records[count] = (unsigned)record;
		walk->values[count] = entries_value(&table.entries, entry - 1);
		__builtin_prefetch(walk->values[count++], 1);
	}
	walk->count = count;
	return at;
}

/* records is NULL for all of the pass's. */
static void walk_records(struct walk *walk, const uint32_t *records, size_t count)
{
	size_t words = walk->step->keeping.label_words;
	bool has_short_way = walk->step->keeping.timing.expire == 0;
	walk->slice = 0;
	walk->table = NULL;
	for (size_t at = 0; at < count;) {
		take_record(walk, records != NULL ? records[at] : at);
		at++;
		if (has_short_way && walk->table != NULL)
			at = words == 1   ? take_known(walk, records, at, count, 1)
			     : words == 2 ? take_known(walk, records, at, count, 2)
					  : take_known(walk, records, at, count, words);
	}
	make_calls(walk);
	walk->store->shards.entries += walk->added;
	walk->added = 0;
}

/* Lists the records shard by shard, and fills in where each shard's end. */
static void sort_by_shard(const struct walk *walk, size_t count, uint32_t ends[SHARDS_MOST])
{
	const struct shards *shards = &walk->store->shards;
	const struct keeping_scratch *scratch = walk->scratch;
	size_t words = walk->step->keeping.label_words;
	uint32_t counts[CPU_KEEPING_DROPPED + 1] = {0};
	for (size_t r = 0; r < count; r++) {
		scratch->shards[r] |= (uint8_t)shards_pick(
			shards, shards_hash(shards, scratch->labels + r * words, words));
		counts[scratch->shards[r]]++;
	}
	for (size_t shard = 0; shard < shards->count; shard++)
		ends[shard] = shard > 0 ? ends[shard - 1] + counts[shard - 1] : 0;
	for (size_t r = 0; r < count; r++) {
		if (scratch->shards[r] != CPU_KEEPING_DROPPED)
			scratch->order[ends[scratch->shards[r]]++] = (uint32_t)r;
	}
}

static void leave_shard(struct walk *walk, struct shard *shard, const struct store_outcome *outcome,
			struct entries *closed)
{
	struct shards *shards = &walk->store->shards;
	if (keeping_has_windows(&walk->step->keeping))
		shards_take(shards, shard, outcome->close_before, closed);
	if (outcome->forget_at != NO_TIME)
		shards_forget(shards, shard, &walk->step->keeping.timing, outcome->forget_at);
	if (outcome->image != NULL)
		shards_copy(shard, &outcome->image->open);
	walk->store->gauges.entries = shards->entries;
	turn_give(&shard->turn);
}

static bool visit_shards(struct walk *walk, uint64_t ticket, const struct store_outcome *outcome,
			 struct entries *closed)
{
	struct shards *shards = &walk->store->shards;
	size_t count = pass_count(walk->pass, walk->pass->calls[walk->group].starts);
	uint32_t ends[SHARDS_MOST] = {0};
	if (!walk->holds_all)
		sort_by_shard(walk, count, ends);
	for (size_t i = 0; i < shards->count; i++) {
		if (!turn_take(&shards->shards[i].turn, ticket))
			return false;
		if (walk->holds_all)
			continue;
		size_t first = i > 0 ? ends[i - 1] : 0;
		walk_records(walk, walk->scratch->order + first, ends[i] - first);
		leave_shard(walk, &shards->shards[i], outcome, closed);
	}
	if (walk->holds_all)
		walk_records(walk, NULL, count);
	for (size_t i = 0; walk->holds_all && i < shards->count; i++)
		leave_shard(walk, &shards->shards[i], outcome, closed);
	return true;
}

static unsigned char *copy_flagged(unsigned char *to, const unsigned char *from, size_t size,
				   size_t pitch, const uint8_t *flags, uint8_t wanted, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (flags[i] == wanted)
			to = (unsigned char *)memmove(to, from + i * pitch, size) + size;
	}
	return to;
}

/* The results lie in the places of their calls; this closes the gaps. */
static void gather_results(const struct walk *walk)
{
	struct pass *pass = walk->pass;
	const struct group *group = &pass->plan->groups[walk->group];
	const struct step *step = walk->step;
	struct pass_stream *out = &pass->streams[group->out];
	uint32_t *refused = pass->calls[walk->group].refused;
	size_t size = step->out->size;
	for (size_t i = 0; i < pass->slice_count; i++) {
		struct chain_call call = cpu_pass_aim(walk->cpu, pass, walk->group, i);
		size_t first = pass->calls[walk->group].starts[i] * step->each;
		const unsigned char *from = out->records + first * size;
		const uint8_t *keep = walk->scratch->keep + first;
		call.results = call.count * step->each;
		if (pass->slices[i].job->fault != 0) {
			if (refused != NULL)
				refused[i] = 0;
			cpu_pass_fill_in(&call, pass);
		} else if (step->form == STEP_FILTER || (refused != NULL && refused[i] > 0)) {
			unsigned char *end =
				copy_flagged(call.out, from, size, size, keep, 1, call.results);
			call.results = (size_t)(end - (unsigned char *)call.out) / size;
			if (call.turned_down != NULL)
				copy_flagged(call.turned_down, call.in, step->in->size,
					     step->stride * step->in->size, keep, 0, call.count);
		} else if (call.results > 0 && call.out != from) {
			memmove(call.out, from, call.results * size);
		}
		pass_note_results(pass, walk->group, i, call.results);
	}
}

bool cpu_keeping_run(struct cpu_pass *cpu, struct pass *pass, size_t group)
{
	const struct step *step = pass->plan->groups[group].steps[0];
	const struct keeping *keeping = &step->keeping;
	struct store *store = pass->order->stores[group];
	size_t count = pass_count(pass, pass->calls[group].starts);
	struct walk walk = {cpu,
			    pass,
			    group,
			    step,
			    store,
			    &cpu->scratch[group],
			    .forgotten_at = store->forgotten_at};
	if (!store_fits(store, keeping) && !store_convert(store, keeping))
		return false;
	int64_t pane = cpu_keeping_place(walk.scratch, pass, group);
	struct store_outcome outcome = store_advance(store, pass, group);
	uint64_t ticket = store->shard_ticket++;
	/* In this order, since a pass counts its entries before it gives up its reservation. */
	size_t reserved = atomic_fetch_add(&store->reserved, count) + count;
	walk.holds_all =
		store->shards.count == 1 || reserved + store->shards.entries > keeping->max_keys;
	turn_give(&store->turn);

	for (size_t r = 0; pane != NO_TIME && r < count; r++)
		walk.scratch->labels[r * keeping->label_words] = (uint64_t)pane;
	if (walk.scratch->keep != NULL)
		memset(walk.scratch->keep, 1, count * step->each);
	struct entries closed = entries_empty(keeping);
	bool in_order = visit_shards(&walk, ticket, &outcome, &closed);
	store->reserved -= count;
	if (keeping->kind == KEEPS_STATE) {
		gather_results(&walk);
		return in_order && pass_end_calls(pass, group);
	}
	entries_sort(&closed);
	return windows_emit(store->windows, pass, &closed, outcome.close_before) && in_order;
}
