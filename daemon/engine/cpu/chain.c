#include "engine/cpu/chain.h"

#include <stdlib.h>
#include <string.h>

#include "engine/cpu/fft.h"
#include "engine/job.h"

#define BLOCK_BYTES (12 * KIB) /* Two of these and their input fit a first-level cache. */

static bool needs_blocks(const struct group *group)
{
	return group->step_count > 1 || group->filters;
}

bool chain_init(struct chain *chain, const struct group *group)
{
	const struct step *first = group->steps[0];
	*chain = (struct chain){0};
	if (first->form == STEP_FFT) {
		chain->fft = fft_create(first->fft.rows, first->fft.columns, first->fft.is_double,
					first->fft.inverse);
		return chain->fft != NULL;
	}
	if (!needs_blocks(group))
		return true;
	size_t fitting = BLOCK_BYTES / (first->each * group->widest);
	chain->block_records = fitting >= 64 ? fitting / 64 * 64 : MAX(fitting, 1);
	size_t calls = chain->block_records * first->each;
	size_t size = roundup(calls * group->widest, TRANSFORM_MAX_ALIGN);
	chain->blocks[0] = aligned_alloc(TRANSFORM_MAX_ALIGN, size);
	chain->blocks[1] = aligned_alloc(TRANSFORM_MAX_ALIGN, size);
	chain->keep = malloc(calls);
	return chain->blocks[0] != NULL && chain->blocks[1] != NULL && chain->keep != NULL;
}

void chain_finish(struct chain *chain)
{
	fft_destroy(chain->fft);
	free(chain->blocks[0]);
	free(chain->blocks[1]);
	free(chain->keep);
}

static void copy_turned_down(const struct chain_call *call, const char *in, size_t done,
			     size_t count)
{
	const struct step *step = call->group->steps[0];
	size_t size = step->in->size;
	char *to = (char *)call->turned_down + (done - call->results) * size;
	for (size_t i = 0; i < count; i++) {
		if (!call->chain->keep[i])
			to = mempcpy(to, in + i * step->stride * size, size);
	}
}

/* Returns how many results it added. */
static size_t run_block(struct chain_call *call, size_t done, size_t count)
{
	const struct group *group = call->group;
	const struct step *first = group->steps[0];
	uint8_t *keep = call->chain->keep;
	const void *from = (const char *)call->in + done * first->stride * first->in->size;
	void *out =
		(char *)call->out + call->results * group->steps[group->step_count - 1]->out->size;
	uint64_t position = call->position + done * first->stride;
	for (size_t i = 0; i < group->step_count; i++) {
		const struct step *step = call->step = group->steps[i];
		bool is_last = i + 1 == group->step_count;
		void *to = is_last && step->form != STEP_FILTER ? out : call->chain->blocks[i % 2];
		step->code->run(from, to, keep, count, call->params, position);
		if (i == 0 && call->turned_down != NULL)
			copy_turned_down(call, from, done, count);
		count *= step->each;
		position = position / step->stride * step->each;
		if (step->form == STEP_FILTER)
			count = step->code->compact(is_last ? out : to, to, keep, count);
		from = to;
	}
	return count;
}

static void run_functions(void *argument)
{
	struct chain_call *call = argument;
	const struct step *first = call->group->steps[0];
	call->results = 0;
	if (needs_blocks(call->group)) {
		size_t most = call->chain->block_records;
		for (size_t done = 0; done < call->count; done += most)
			call->results += run_block(call, done, MIN(most, call->count - done));
		return;
	}
	first->code->run(call->in, call->out, NULL, call->count, call->params, call->position);
	call->results = call->count * first->each;
}

int chain_run(struct chain_call *call)
{
	const struct step *first = call->step = call->group->steps[0];
	if (first->form != STEP_FFT)
		return (int)guard_run(run_functions, call);
	call->results = call->count * first->each;
	return fft_run(call->chain->fft, call->in, call->out, call->count) ? 0 : JOB_OUT_OF_MEMORY;
}
