#include "io/file/file_output.h"

#include <stdlib.h>
#include <string.h>

#include "base/handle.h"
#include "base/log.h"
#include "base/memory.h"
#include "io/file/rotation.h"

#define BATCH_BYTES MIB     /* Or one payload. Room comes free a batch at a time. */
#define BATCHES_PER_TURN 16 /* Then others get the thread. */
#define RETRY_MS 250

/* Payloads that came in the same second, to be written in one go. */
struct write_batch {
	STAILQ_ENTRY(write_batch) link;
	time_t time;
	size_t count, capacity;
	struct unsent unsent;
	size_t footprint;
	struct buffer **buffers;
	struct iovec *blocks;
};

struct file_output {
	struct output output;
	struct flow *flow;
	const struct output_settings *settings;

	STAILQ_HEAD(, write_batch) queue;
	struct write_batch *open; /* The last, while it may still grow; or NULL. */
	struct unsent unsent;
	size_t footprint;
	/* Counts of batches. The worker may read those that are sealed and not yet written. */
	_Atomic uint64_t sealed, written;
	uint64_t freed;

	uv_async_t *wake;
	uv_timer_t *retry;
	char *failure; /* Of the latest write, or NULL. */
	bool busy, closed, destroyed;

	/* The worker's while busy. */
	uv_work_t work;
	const struct write_batch *writing; /* The first; NULL to close the last file. */
	struct rotation *rotation;         /* NULL for one file. */
	struct recorder *recorder;
	int rc;
	struct error error;
};

static struct file_output *file_output_of(struct output *output)
{
	return CONTAINER_OF(output, struct file_output, output);
}

static void free_first_batch(struct file_output *output)
{
	struct write_batch *batch = STAILQ_FIRST(&output->queue);
	STAILQ_REMOVE_HEAD(&output->queue, link);
	output->unsent.bytes -= batch->unsent.bytes;
	output->unsent.records -= batch->unsent.records;
	output->footprint -= batch->footprint;
	for (size_t i = 0; i < batch->count; i++)
		buffer_put(batch->buffers[i]);
	free((void *)batch->buffers);
	free(batch->blocks);
	free(batch);
}

static void free_written(struct file_output *output)
{
	for (uint64_t written = output->written; output->freed < written; output->freed++)
		free_first_batch(output);
}

static void on_written(uv_async_t *wake)
{
	free_written(wake->data);
}

static void free_output(struct file_output *output)
{
	while (!STAILQ_EMPTY(&output->queue))
		free_first_batch(output);
	if (output->rotation != NULL)
		recorder_close(output->recorder);
	rotation_destroy(output->rotation);
	handle_close(output->wake);
	free(output->failure);
	free(output);
}

static int write_batch(struct file_output *output, const struct write_batch *batch)
{
	struct error *error = &output->error;
	int rc = 0;
	if (output->rotation != NULL)
		rc = rotation_turn(output->rotation, batch->time, &output->recorder, error);
	if (rc == 0)
		rc = recorder_write_blocks(output->recorder, batch->blocks, batch->count, error);
	return rc;
}

/* It goes from one batch to the next by itself, because the disk would idle while the loop woke. */
static void work(uv_work_t *work)
{
	struct file_output *output = work->data;
	const struct write_batch *batch = output->writing;
	if (batch == NULL)
		output->rc = recorder_commit(output->recorder, &output->error);
	for (int count = 1; batch != NULL && (output->rc = write_batch(output, batch)) == 0;
	     count++) {
		bool more = count < BATCHES_PER_TURN && output->written + 1 < output->sealed;
		batch = more ? STAILQ_NEXT(batch, link) : NULL;
		output->written++;
		if (more)
			uv_async_send(output->wake);
	}
}

static void write_next(struct file_output *output);

static void on_retry(uv_timer_t *timer)
{
	write_next(timer->data);
}

static void note_outcome(struct file_output *output)
{
	const char *failure = output->rc != 0 ? output->error.text : NULL;
	if (failure != NULL && (output->failure == NULL || strcmp(failure, output->failure) != 0))
		log_error("%s%s%s", output_label(output->settings).text, failure,
			  output->writing != NULL ? "; trying again until it works" : "");
	if (failure == NULL && output->failure != NULL)
		log_info("%swriting to %s works again", output_label(output->settings).text,
			 recorder_sink(output->recorder)->name);
	free(output->failure);
	output->failure = failure != NULL ? memory_strdup(failure) : NULL;
}

static void on_worked(uv_work_t *work, int status UNUSED)
{
	struct file_output *output = work->data;
	output->busy = false;
	free_written(output);
	if (output->destroyed) {
		free_output(output);
	} else if (output->rc != 0 && output->rotation == NULL) {
		output->closed = true;
		flow_fail(output->flow, output->rc, &output->error);
	} else {
		note_outcome(output);
		output->closed = output->writing == NULL;
		if (output->rc == 0)
			write_next(output);
		else
			uv_timer_start(output->retry, on_retry, RETRY_MS, 0);
	}
}

static void seal(struct file_output *output)
{
	if (output->open != NULL)
		output->sealed++;
	output->open = NULL;
}

static void start_work(struct file_output *output, const struct write_batch *batch)
{
	output->busy = true;
	output->writing = batch;
	if (output->open == batch)
		seal(output);
	REQUIRE(uv_queue_work(flow_config(output->flow)->loop, &output->work, work, on_worked) ==
		0);
}

static void write_next(struct file_output *output)
{
	if (!output->busy && !output->closed && !STAILQ_EMPTY(&output->queue))
		start_work(output, STAILQ_FIRST(&output->queue));
}

static struct write_batch *batch_with_room(struct file_output *output)
{
	struct write_batch *batch = output->open;
	time_t now = time(NULL);
	if (batch == NULL || batch->time != now) {
		seal(output);
		batch = output->open = memory_alloc(1, sizeof(*batch));
		batch->time = now;
		STAILQ_INSERT_TAIL(&output->queue, batch, link);
	}
	if (batch->count == batch->capacity) {
		batch->capacity = MAX(16, 2 * batch->capacity);
		batch->buffers = memory_resize((void *)batch->buffers, batch->capacity,
					       sizeof(struct buffer *));
		batch->blocks =
			memory_resize(batch->blocks, batch->capacity, sizeof(*batch->blocks));
	}
	return batch;
}

static bool has_room(const struct file_output *output)
{
	return output->footprint < output->settings->buffer;
}

static enum outcome take(struct output *self, const struct chunk *chunk, size_t *count)
{
	struct file_output *output = file_output_of(self);
	const struct payload *payload = &chunk->payloads[output->settings->from];
	*count = 1;
	if (chunk->is_notice)
		return OUTCOME_IGNORED;
	if (payload->records == 0)
		return OUTCOME_SENT;
	if (!has_room(output))
		return output->settings->when_full == WHEN_FULL_BLOCK ? OUTCOME_AWAITS_DISK
								      : OUTCOME_DISK_BEHIND;

	struct buffer *buffer = buffer_hold(payload->buffer);
	struct write_batch *batch = batch_with_room(output);
	size_t footprint = sizeof(*buffer) + buffer->footprint + sizeof(struct iovec);
	batch->buffers[batch->count] = buffer;
	batch->blocks[batch->count++] = (struct iovec){buffer->data, buffer->size};
	batch->unsent.bytes += buffer->size;
	batch->unsent.records += payload->records;
	batch->footprint += footprint;
	output->unsent.bytes += buffer->size;
	output->unsent.records += payload->records;
	output->footprint += footprint;
	if (batch->unsent.bytes >= BATCH_BYTES)
		seal(output);
	return OUTCOME_SENT;
}

/* Writing starts here, so that all that came in this turn of the loop goes together. */
static bool ready(struct output *self, bool waiting UNUSED)
{
	struct file_output *output = file_output_of(self);
	if (output->failure == NULL)
		write_next(output);
	return has_room(output);
}

static enum progress finish(struct output *self)
{
	struct file_output *output = file_output_of(self);
	if (output->busy || !STAILQ_EMPTY(&output->queue))
		return PROGRESS_WAITING;
	if (output->rotation == NULL || output->closed)
		return output->failure == NULL ? PROGRESS_DONE : PROGRESS_LOST;
	start_work(output, NULL);
	return PROGRESS_WAITING;
}

static void give_up(struct output *self, size_t held_records)
{
	struct file_output *output = file_output_of(self);
	log_error("%s%zu records were not written: %s%s", output_label(output->settings).text,
		  output->unsent.records + held_records,
		  output->failure != NULL ? output->failure : "the drain ran out of time for ",
		  output->failure != NULL ? "" : output->settings->file.value);
}

static void describe_state(struct output *self, struct output_state *state)
{
	state->unsent = file_output_of(self)->unsent;
	state->failure = file_output_of(self)->failure;
}

static void destroy(struct output *self)
{
	struct file_output *output = file_output_of(self);
	handle_close(output->retry);
	output->destroyed = true;
	output->sealed = 0; /* The worker stops after this batch. */
	if (!output->busy)
		free_output(output);
}

static const struct output_ops file_output_ops = {
	.write = take,
	.ready = ready,
	.finish = finish,
	.give_up = give_up,
	.state = describe_state,
	.destroy = destroy,
};

struct output *file_output_create(struct flow *flow, const struct output_settings *settings,
				  struct recorder *recorder)
{
	struct file_output *output = memory_alloc(1, sizeof(*output));
	output->output.ops = &file_output_ops;
	output->flow = flow;
	output->settings = settings;
	output->recorder = recorder;
	output->work.data = output;
	output->wake = handle_async(flow_config(flow)->loop, on_written, output);
	output->retry = handle_timer(flow_config(flow)->loop, output);
	STAILQ_INIT(&output->queue);
	return &output->output;
}

int file_output_open(struct flow *flow, const struct output_settings *settings,
		     struct output **opened, struct error *error)
{
	const struct transform *transform = engine_transform(flow_config(flow)->engine);
	struct rotation *rotation =
		rotation_create(settings->file.value, output_layout(settings, transform));
	struct recorder *recorder = NULL;
	int rc = rotation_turn(rotation, time(NULL), &recorder, error);
	if (rc != 0) {
		rotation_destroy(rotation);
		error_prefix(error, "%s", settings->file.origin);
		return rc;
	}
	log_info("%s: file %s", settings->section, recorder_sink(recorder)->name);
	*opened = file_output_create(flow, settings, recorder);
	file_output_of(*opened)->rotation = rotation;
	return 0;
}
