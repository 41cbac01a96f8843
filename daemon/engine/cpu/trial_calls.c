#include "engine/cpu/trial_calls.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/table.h"
#include "compile/transform.h"
#include "engine/state/bins.h"

#define MOST_VALUE_BYTES (16 * MIB) /* Unless one value is more. */
#define MOST_CALLS 65536

size_t trial_out_size(const struct step *step)
{
	switch (step->keeping.kind) {
	case KEEPS_WINDOWS:
		return 0;
	case KEEPS_BINS:
		return step->each * step->keeping.mark_size;
	default:
		return step->each * step->out->size;
	}
}

void trial_call_run(void *argument)
{
	static const unsigned first = 0;
	const struct trial_call *call = argument;
	const struct step *step = call->step;
	if (step->code->visit != NULL)
		step->code->visit(&(struct structpipe_visits){
			call->in, call->out, call->keep, .position = call->position,
			.params = call->params, .records = &first, .values = &call->value,
			.count = 1});
	else
		step->code->run(call->in, call->out, call->keep, 1, call->params, call->position);
	if (step->keeping.kind == KEEPS_BINS)
		bins_add(&step->keeping, call->out, step->each, &first, &call->value, 1);
}

/* A key starts afresh in each expire, which is at least as often as it really does. */
static int64_t pane_of(struct timing timing, int64_t time, size_t position)
{
	if (timing.source == TIME_RECORDS)
		return timing_pane(&timing, (int64_t)position, 0);
	if (timing.source != TIME_FIELD)
		return 0;
	int64_t stamp = timing_stamp(&timing, time);
	timing.slide = timing.slide != 0 ? timing.slide : timing.expire;
	return stamp != NO_TIME ? timing_pane(&timing, stamp, 0) : NO_TIME;
}

static void keep_entry(void *entry UNUSED)
{
}

void trial_entries_init(struct trial_entries *entries, const struct step *step, const void *records,
			size_t count)
{
	const struct keeping *keeping = &step->keeping;
	size_t calls = MIN(howmany(count, step->stride), MOST_CALLS);
	*entries = (struct trial_entries){.value_size = keeping_value_size(keeping),
					  .of_record = memory_alloc(calls, sizeof(uint32_t))};
	size_t most = MAX(MOST_VALUE_BYTES / entries->value_size, 1);
	size_t label_size = keeping->label_words * sizeof(uint64_t);
	uint64_t *labels = memory_alloc(calls, label_size);
	step->code->label(records, labels, calls);
	struct table_entry *known = memory_alloc(calls, sizeof(*known));
	struct table table = {0};
	size_t call = 0;
	for (uint64_t *label = labels; call < calls; call++, label += keeping->label_words) {
		int64_t pane = pane_of(keeping->timing, (int64_t)*label, call * step->stride);
		entries->of_record[call] = TRIAL_NO_ENTRY;
		if (pane == NO_TIME)
			continue;
		*label = (uint64_t)pane;
		struct table_entry *entry = table_find(&table, label, label_size);
		if (entry == NULL && entries->count == most)
			break;
		if (entry == NULL) {
			entry = &known[entries->count++];
			*entry = (struct table_entry){label, .key_size = label_size};
			table_insert(&table, entry);
		}
		entries->of_record[call] = (uint32_t)(entry - known);
	}
	entries->records = MIN(call * step->stride, count);
	table_finish(&table, keep_entry);
	free(known);
	free(labels);
}

void trial_entries_finish(struct trial_entries *entries)
{
	free(entries->of_record);
}

char *trial_entries_values(const struct trial_entries *entries)
{
	size_t size = MAX(entries->count * entries->value_size, 1);
	return memset(memory_aligned(TRANSFORM_MAX_ALIGN, size), 0, size);
}
