#include "embed/whole_stream.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/memory.h"
#include "base/writer.h"
#include "flow/step_log.h"

#define CANCEL_MS 20

struct run {
	struct engine *engine;
	const struct transform *transform;
	struct job jobs[2]; /* The records, and their end. */
	size_t submitted, done;
	struct group_stats before[PLAN_MAX_GROUPS];
};

static void on_job_done(void *context, struct job *job UNUSED)
{
	((struct run *)context)->done++;
}

/* It only has to wake the loop. */
static void on_timer(uv_timer_t *timer UNUSED)
{
}

static void on_stopped(void *stopped)
{
	*(bool *)stopped = true;
}

void whole_stream_stop(uv_loop_t *loop, struct engine *engine)
{
	bool stopped = engine == NULL;
	if (!stopped)
		engine_stop(engine, on_stopped, &stopped);
	while (!stopped)
		uv_run(loop, UV_RUN_ONCE);
}

static size_t room_of(const struct run *run, size_t tap)
{
	return transform_most_results(run->transform, tap, run->jobs[0].count) *
	       transform_tap(run->transform, tap)->size;
}

/* The other outputs' results need a place too, though nobody reads them. */
static int make_room(struct run *run, size_t wanted, void *results, struct error *error)
{
	for (size_t tap = 0; tap < run->transform->plan.tap_count; tap++) {
		const size_t size = room_of(run, tap);
		void **place = &run->jobs[0].results[tap].data;
		if (size > 0 && (*place = tap == wanted ? results : memory_map(size)) == NULL)
			return error_set(error, ENOMEM, "no memory for %s of results",
					 text_size(size).text);
	}
	return 0;
}

static void release_results(struct run *run, size_t wanted)
{
	for (size_t tap = 0; tap < run->transform->plan.tap_count; tap++) {
		if (transform_tap(run->transform, tap)->grows) {
			for (size_t i = 0; i < run->done; i++)
				job_results_release(&run->jobs[i].results[tap]);
		} else if (tap != wanted) {
			memory_unmap(run->jobs[0].results[tap].data, room_of(run, tap));
		}
	}
}

static int collect(struct run *run, size_t tap, struct embed_call *call, struct error *error)
{
	for (const struct job *job = run->jobs; job < run->jobs + run->done; job++) {
		if (job->fault != 0)
			return error_set(error, EIO, "%s",
					 job_describe_fault(job, run->transform).text);
	}
	const struct stream *stream = transform_tap(run->transform, tap);
	struct job_results *first = &run->jobs[0].results[tap], *last = &run->jobs[1].results[tap];
	call->result_count = first->count + last->count;
	if (!stream->grows || call->result_count == 0)
		return 0;
	if (last->count == 0 && first->loan == NULL) {
		call->grown = first->data;
		*first = (struct job_results){0};
		return 0;
	}
	if ((call->grown = malloc(call->result_count * stream->size)) == NULL)
		return error_set(error, ENOMEM, "no memory for %zu results", call->result_count);
	if (first->count > 0)
		memcpy(call->grown, first->data, first->count * stream->size);
	if (last->count > 0)
		memcpy((char *)call->grown + first->count * stream->size, last->data,
		       last->count * stream->size);
	return 0;
}

static void note_loss(FILE *out, const char *step, uint64_t count, enum drop_reason reason)
{
	if (count > 0)
		fprintf(out, "%sstep %s dropped %" PRIu64 " records as %s",
			ftell(out) > 0 ? "; " : "", step, count, counters_drop_name(reason));
}

static char *spell_losses(const struct run *run)
{
	struct writer writer;
	FILE *out = writer_open(&writer);
	for (size_t i = 0; i < run->transform->plan.group_count; i++) {
		const char *step = run->transform->plan.groups[i].steps[0]->name;
		const struct group_stats *now = &engine_stats(run->engine)->groups[i];
		for (int drop = 0; drop < STEP_DROP_COUNT; drop++)
			note_loss(out, step, now->dropped[drop] - run->before[i].dropped[drop],
				  step_log_reason(drop));
		note_loss(out, step, engine_incomplete_records(run->engine, i),
			  DROP_INCOMPLETE_GROUP);
	}
	char *text = writer_close(&writer);
	if (text[0] != '\0')
		return text;
	free(text);
	return NULL;
}

static void submit_and_wait(struct run *run, uv_loop_t *loop, const atomic_int *cancel)
{
	for (; run->submitted < 1 + (size_t)run->transform->plan.keeps; run->submitted++)
		engine_submit(run->engine, &run->jobs[run->submitted], on_job_done, run);
	engine_flush(run->engine);
	uv_timer_t *timer = handle_timer(loop, NULL);
	uv_timer_start(timer, on_timer, CANCEL_MS, CANCEL_MS);
	while (run->done < run->submitted && !*cancel)
		uv_run(loop, UV_RUN_ONCE);
	handle_close(timer);
	if (run->done < run->submitted)
		whole_stream_stop(loop, run->engine);
}

int whole_stream_run(uv_loop_t *loop, struct engine *engine, size_t tap, struct embed_call *call,
		     size_t count, struct error *error)
{
	struct order *order = NULL;
	int rc = engine_open_order(engine, NULL, &order, error);
	if (rc != 0)
		return rc;
	const uint64_t now = clock_wall();
	struct run run = {
		engine,
		engine_transform(engine),
		.jobs = {{.in = call->records, .count = count, .order = order, .clock = now},
			 {.event = EVENT_END, .order = order, .clock = now}},
	};
	memcpy(run.before, engine_stats(engine)->groups, sizeof(run.before));
	if ((rc = make_room(&run, tap, call->results, error)) == 0) {
		submit_and_wait(&run, loop, &call->cancel);
		rc = run.done == run.submitted ? collect(&run, tap, call, error)
					       : error_set(error, ECANCELED, "interrupted");
	}
	call->losses = rc == 0 ? spell_losses(&run) : NULL;
	release_results(&run, tap);
	if (!engine_stats(engine)->gpu_failed)
		engine_close_order(engine, order);
	return rc;
}
