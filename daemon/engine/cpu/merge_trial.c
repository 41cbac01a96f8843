#include "engine/cpu/merge_trial.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/guard.h"
#include "base/memory.h"

/* So few that a float's rounding stays far below what counts as a difference. */
#define MOST_MERGES 1024
#define MOST_BYTES (16 * MIB)
#define MOST_TIME NS_PER_S
/* With one, a count that merge forgets would be off by no more than rounding explains. */
#define EARLIER_RECORDS 2

struct merge_call {
	const struct step *step;
	void *into;
	const void *later;
};

static void call_merge(void *argument)
{
	const struct merge_call *call = argument;
	call->step->code->merge(call->into, call->later);
}

static bool gather(struct trial_call *call, void *value)
{
	call->value = value;
	return guard_run(trial_call_run, call) == GUARD_OK;
}

void merge_try(const struct transform *transform, const struct step *step, const char *records,
	       const struct trial_entries *entries, struct merge_verdict *verdict)
{
	size_t size = entries->value_size;
	const struct trial_entries results = {.count = MAX(MIN(MOST_BYTES / size, MOST_MERGES), 1),
					      .value_size = size};
	char *expected = trial_entries_values(&results), *merged = trial_entries_values(&results);
	char *whole = trial_entries_values(entries), *earlier = trial_entries_values(entries);
	char *later = trial_entries_values(entries);
	size_t *seen = memory_alloc(entries->count, sizeof(*seen));
	size_t positions[MOST_MERGES];
	size_t tried = 0;
	uint64_t end = clock_now() + MOST_TIME;
	for (size_t i = 0; i < entries->records && tried < results.count && clock_now() < end;
	     i += step->stride) {
		size_t entry = entries->of_record[i / step->stride];
		if (entry == TRIAL_NO_ENTRY)
			continue;
		size_t at = entry * size;
		bool is_earlier = seen[entry]++ < EARLIER_RECORDS;
		struct trial_call call = {step, records + i * step->in->size, i,
					  .params = transform->params};
		if (!gather(&call, whole + at) ||
		    !gather(&call, (is_earlier ? earlier : later) + at))
			break;
		if (is_earlier)
			continue;
		memcpy(expected + tried * size, whole + at, size);
		struct merge_call merge = {step, memcpy(merged + tried * size, earlier + at, size),
					   later + at};
		if (guard_run(call_merge, &merge) != GUARD_OK)
			break;
		positions[tried++] = i;
	}
	*verdict = (struct merge_verdict){.tried = tried};
	verdict->differs = layout_find_mismatch(step->out, expected, merged, tried * step->each,
						false, &verdict->mismatch);
	if (verdict->differs)
		verdict->mismatch.record = positions[verdict->mismatch.record / step->each];
	free(seen);
	free(later);
	free(earlier);
	free(whole);
	free(merged);
	free(expected);
}
