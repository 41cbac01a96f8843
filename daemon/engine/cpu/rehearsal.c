#include "engine/cpu/rehearsal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/guard.h"
#include "base/memory.h"
#include "engine/cpu/chain.h"

#define MOST_TIME NS_PER_S /* For one call, and for making one step's results. */

struct walk {
	const struct transform *transform;
	struct rehearsal *rehearsal;
	struct error *error;
};

/* A stream from its start. */
struct bytes {
	char *data;
	size_t size;
};

static bool feeds_a_step(const struct transform *transform, int index)
{
	for (size_t i = 0; i < transform->step_count; i++) {
		if (transform->steps[i].from.step == index)
			return true;
	}
	return false;
}

/* A step, and the records that reach it. */
struct scene {
	const struct step *step;
	const char *records;
	size_t count;
	struct trial_entries entries; /* If it keeps something. */
	struct bytes kept, turned_down;
};

static void append(struct bytes *bytes, const void *more, size_t size)
{
	memcpy(bytes->data + bytes->size, more, size);
	bytes->size += size;
}

/* Record by record, so that one that crashes costs no other's results. */
static int make_results(const struct walk *walk, struct scene *self)
{
	const struct step *step = self->step;
	const struct group alone = {.steps = {step},
				    .step_count = 1,
				    .widest = step->out->size,
				    .filters = step->form == STEP_FILTER};
	struct chain chain;
	if (!chain_init(&chain, &alone)) {
		chain_finish(&chain);
		return error_set(walk->error, ENOMEM, "no memory to try step %s in", step->name);
	}
	struct chain_call call = {
		.chain = &chain, .group = &alone, .count = 1, .params = walk->transform->params};
	uint64_t end = clock_now() + MOST_TIME;
	for (size_t i = 0; i < self->count && clock_now() < end; i += step->stride) {
		call.in = self->records + i * step->in->size;
		call.position = i;
		call.out = self->kept.data + self->kept.size;
		if (chain_run(&call) != 0)
			continue;
		self->kept.size += call.results * step->out->size;
		if (call.results == 0)
			append(&self->turned_down, call.in, step->in->size);
	}
	chain_finish(&chain);
	return 0;
}

static void take_results(struct scene *self, const struct trial_call *call)
{
	const struct step *step = self->step;
	size_t before = self->kept.size;
	for (size_t i = 0; i < step->each; i++) {
		if (step->form != STEP_FILTER || call->keep[i])
			append(&self->kept, (char *)call->out + i * step->out->size,
			       step->out->size);
	}
	if (self->kept.size == before)
		append(&self->turned_down, call->in, step->in->size);
}

/* A window's results are its values, in the order in which they were begun. */
static void make_keeping_results(const struct walk *walk, struct scene *self)
{
	const struct step *step = self->step;
	const struct trial_entries *entries = &self->entries;
	char *values = trial_entries_values(entries);
	struct trial_call call = {
		step,
		.params = walk->transform->params,
		.out = memory_aligned(TRANSFORM_MAX_ALIGN, MAX(trial_out_size(step), 1)),
		.keep = memory_alloc(step->each, 1),
	};
	size_t begun = 0;
	uint64_t end = clock_now() + MOST_TIME;
	for (size_t i = 0; i < self->count && clock_now() < end; i += step->stride) {
		size_t entry = entries->of_record[i / step->stride];
		if (entry == TRIAL_NO_ENTRY)
			continue;
		call.in = self->records + i * step->in->size;
		call.position = i;
		call.value = values + entry * entries->value_size;
		if (guard_run(trial_call_run, &call) != GUARD_OK)
			break;
		begun = MAX(begun, entry + 1);
		if (step->keeping.kind == KEEPS_STATE)
			take_results(self, &call);
	}
	if (keeping_has_windows(&step->keeping))
		append(&self->kept, values, begun * entries->value_size);
	free(call.keep);
	free(call.out);
	free(values);
}

static int try_readers(const struct walk *walk, struct stream_ref ref, struct bytes stream);

static int try_later_steps(const struct walk *walk, int index, struct scene *self)
{
	const struct step *step = self->step;
	size_t calls = howmany(self->count, step->stride);
	size_t most = keeping_has_windows(&step->keeping)
			      ? self->entries.count * step->keeping.cells
			      : calls * step->each;
	self->kept.data = memory_alloc(most, step->out->size);
	self->turned_down.data = memory_alloc(calls, step->in->size);
	int rc = 0;
	if (self->entries.of_record == NULL)
		rc = make_results(walk, self);
	else
		make_keeping_results(walk, self);
	if (rc == 0)
		rc = try_readers(walk, (struct stream_ref){index, false}, self->kept);
	if (rc == 0)
		rc = try_readers(walk, (struct stream_ref){index, true}, self->turned_down);
	free(self->turned_down.data);
	free(self->kept.data);
	return rc;
}

static int try_step(const struct walk *walk, int index, struct bytes stream)
{
	const struct transform *transform = walk->transform;
	const struct step *step = &transform->steps[index];
	size_t count = stream.size / step->in->size;
	size_t past = step->history * step->in->size;
	if (count == 0)
		return 0;
	char *copy = memory_aligned(TRANSFORM_MAX_ALIGN, past + stream.size);
	char *records = (char *)memset(copy, 0, past) + past;
	memcpy(records, stream.data, stream.size);
	if (step->from.step == FROM_INPUT && transform->mend_input != NULL)
		transform->mend_input(records, stream.size / transform->in_size);
	struct scene self = {step, records, .count = count};
	bool keeps = step->keeping.kind != KEEPS_NOTHING;
	if (keeps) {
		trial_entries_init(&self.entries, step, records, self.count);
		self.count = self.entries.records;
	}

	struct bounds_verdict *verdict = &walk->rehearsal->verdicts[index];
	int rc = 0;
	if (step->form != STEP_FFT)
		rc = bounds_try(transform, step, records, self.count, keeps ? &self.entries : NULL,
				verdict, walk->error);
	bool is_safe = rc == 0 && verdict->reach == REACH_NONE;
	if (verdict->reach != REACH_NONE)
		walk->rehearsal->culprit = step;
	if (is_safe && step->keeping.merge != NULL)
		merge_try(transform, step, records, &self.entries, &walk->rehearsal->merges[index]);
	if (is_safe && feeds_a_step(transform, index))
		rc = try_later_steps(walk, index, &self);
	trial_entries_finish(&self.entries);
	free(copy);
	return rc;
}

static int try_readers(const struct walk *walk, struct stream_ref ref, struct bytes stream)
{
	const struct transform *transform = walk->transform;
	int rc = 0;
	for (int i = 0; rc == 0 && i < (int)transform->step_count; i++) {
		struct stream_ref from = transform->steps[i].from;
		if (from.step == ref.step && from.filtered == ref.filtered &&
		    walk->rehearsal->culprit == NULL)
			rc = try_step(walk, i, stream);
	}
	return rc;
}

int rehearsal_run(const struct transform *transform, const void *records, size_t count,
		  struct rehearsal *rehearsal, struct error *error)
{
	*rehearsal = (struct rehearsal){0};
	guard_thread_init(MOST_TIME);
	int rc = try_readers(&(struct walk){transform, rehearsal, error},
			     (struct stream_ref){.step = FROM_INPUT},
			     (struct bytes){(char *)records, count * transform->in_size});
	guard_thread_finish();
	return rc;
}
