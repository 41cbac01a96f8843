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

/* Record by record, so that one that crashes costs no other's results. */
static void make_results(struct chain_call *call, const char *records, size_t count,
			 struct bytes *kept, struct bytes *turned_down)
{
	const struct step *step = call->group->steps[0];
	uint64_t end = clock_now() + MOST_TIME;
	for (size_t i = 0; i < count && clock_now() < end; i += step->stride) {
		call->in = records + i * step->in->size;
		call->position = i;
		call->out = kept->data + kept->size;
		if (chain_run(call) != 0)
			continue;
		kept->size += call->results * step->out->size;
		if (call->results == 0) {
			memcpy(turned_down->data + turned_down->size, call->in, step->in->size);
			turned_down->size += step->in->size;
		}
	}
}

static int try_readers(const struct walk *walk, struct stream_ref ref, struct bytes stream);

static int try_later_steps(const struct walk *walk, int index, const char *records, size_t count)
{
	const struct step *step = &walk->transform->steps[index];
	const struct group alone = {.steps = {step},
				    .step_count = 1,
				    .widest = step->out->size,
				    .filters = step->form == STEP_FILTER};
	struct chain chain;
	if (!chain_init(&chain, &alone)) {
		chain_finish(&chain);
		return error_set(walk->error, ENOMEM, "no memory to try step %s in", step->name);
	}
	size_t calls = howmany(count, step->stride);
	struct bytes kept = {.data = memory_alloc(calls * step->each, step->out->size)};
	struct bytes turned_down = {.data = memory_alloc(calls, step->in->size)};
	struct chain_call call = {
		.chain = &chain, .group = &alone, .count = 1, .params = walk->transform->params};
	make_results(&call, records, count, &kept, &turned_down);
	chain_finish(&chain);
	int rc = try_readers(walk, (struct stream_ref){index, false}, kept);
	if (rc == 0)
		rc = try_readers(walk, (struct stream_ref){index, true}, turned_down);
	free(turned_down.data);
	free(kept.data);
	return rc;
}

static int try_step(const struct walk *walk, int index, struct bytes stream)
{
	const struct transform *transform = walk->transform;
	const struct step *step = &transform->steps[index];
	size_t count = stream.size / step->in->size;
	size_t past = step->history * step->in->size;
	if (count == 0 || step->keeping.kind != KEEPS_NOTHING)
		return 0;
	char *copy = memory_aligned(TRANSFORM_MAX_ALIGN, past + stream.size);
	char *records = (char *)memset(copy, 0, past) + past;
	memcpy(records, stream.data, stream.size);
	if (step->from.step == FROM_INPUT && transform->mend_input != NULL)
		transform->mend_input(records, stream.size / transform->in_size);

	struct bounds_verdict *verdict = &walk->rehearsal->verdicts[index];
	int rc = 0;
	if (step->form != STEP_FFT)
		rc = bounds_try(transform, step, records, count, verdict, walk->error);
	if (verdict->reach != REACH_NONE)
		walk->rehearsal->culprit = step;
	else if (rc == 0 && feeds_a_step(transform, index))
		rc = try_later_steps(walk, index, records, count);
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
