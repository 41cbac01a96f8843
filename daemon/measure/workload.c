#include "measure/workload.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static bool map(struct workload_memory *memory, size_t size)
{
	*memory = (struct workload_memory){memory_map(size), size};
	return memory->bytes != NULL;
}

bool workload_is_timed(const struct transform *transform)
{
	bool timed = false;
	for (size_t i = 0; i < transform->step_count; i++)
		timed |= transform->steps[i].keeping.timing.source == TIME_FIELD;
	return timed;
}

int workload_init(struct workload *workload, const struct transform *transform, const void *sample,
		  size_t sample_count, struct error *error)
{
	size_t count = workload_is_timed(transform)
			       ? sample_count
			       : MAX(WORKLOAD_BYTES / transform->plan.record_bytes, 2);
	*workload = (struct workload){transform->in_size, transform->out_size, .count = count,
				      .plan = &transform->plan};
	workload->jobs[WORKLOAD_JOBS].event = transform->plan.keeps ? EVENT_END : EVENT_NONE;
	/* A multiple of 16 records keeps every job aligned. */
	size_t share = howmany(count, WORKLOAD_JOBS);
	share = share > 256 ? roundup(share, 16) : share;
	size_t jobs = howmany(count, share);
	bool mapped = map(&workload->in, count * transform->in_size);
	for (size_t tap = 0; mapped && tap < transform->plan.tap_count; tap++) {
		size_t room = transform_most_results(transform, tap, share) *
			      transform_tap(transform, tap)->size;
		mapped = map(&workload->out[tap], MAX(jobs * room, 1));
		for (size_t i = 0; mapped && room > 0 && i < jobs; i++)
			workload->jobs[i].results[tap].data = workload->out[tap].bytes + i * room;
	}
	if (!mapped)
		return error_set(error, ENOMEM, "no memory for %zu records to measure with", count);
	for (size_t i = 0; i < jobs; i++) {
		workload->jobs[i].in = workload->in.bytes + i * share * workload->in_size;
		workload->jobs[i].count = MIN(share, count - i * share);
	}
	for (size_t first = 0; first < count; first += sample_count)
		memcpy(workload->in.bytes + first * workload->in_size, sample,
		       MIN(sample_count, count - first) * workload->in_size);
	return 0;
}

void workload_finish(struct workload *workload)
{
	memory_unmap(workload->in.bytes, workload->in.size);
	for (size_t tap = 0; tap < PLAN_MAX_TAPS; tap++)
		memory_unmap(workload->out[tap].bytes, workload->out[tap].size);
}

void workload_free_results(const struct workload *workload, struct job *job)
{
	for (size_t tap = 0; tap < workload->plan->tap_count; tap++) {
		if (workload->plan->streams[workload->plan->taps[tap]].grows)
			job_results_release(&job->results[tap]);
	}
}

void workload_copy_results(const struct workload *workload, const struct transform *transform,
			   struct workload_results *results)
{
	*results = (struct workload_results){0};
	for (size_t tap = 0; tap < transform->plan.tap_count; tap++) {
		size_t size = transform_tap(transform, tap)->size;
		for (size_t i = 0; i < ARRAY_LENGTH(workload->jobs); i++)
			results->counts[tap] += workload->jobs[i].results[tap].count;
		char *end = results->records[tap] =
			memory_resize(NULL, results->counts[tap] + 1, size);
		for (size_t i = 0; i < ARRAY_LENGTH(workload->jobs); i++) {
			const struct job_results *own = &workload->jobs[i].results[tap];
			if (own->count > 0)
				end = mempcpy(end, own->data, own->count * size);
		}
	}
}

void workload_results_finish(struct workload_results *results)
{
	for (size_t tap = 0; tap < PLAN_MAX_TAPS; tap++)
		free(results->records[tap]);
}
