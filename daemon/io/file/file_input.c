#include "io/file/file_input.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/memory.h"
#include "base/text.h"

#define MAX_CHUNKS 5
#define RING_BYTES (64 * MIB) /* Unless two chunks are more. */

struct file_input {
	struct input input;
	struct file_input_config config;
	struct chunk chunks[MAX_CHUNKS];
	size_t chunk_count, chunk_bytes;
	uint8_t *ring;

	struct flow *flow;
	bool pinned, on_trial, draining;
	uint64_t taken, records_transformed, trial_began;

	/* The reading thread writes each of these before it counts the chunk or sets ended. */
	size_t counts[MAX_CHUNKS];
	struct file_trial trial;
	int rc;
	struct error error;

	_Atomic uint64_t filled;
	atomic_bool ended;
	uv_sem_t vacancies;
	uv_async_t *wake;
	pthread_t reading;
};

static struct file_input *file_input_of(struct input *input)
{
	return CONTAINER_OF(input, struct file_input, input);
}

static bool fill_next_chunk(struct file_input *input)
{
	const struct file_input_config *config = &input->config;
	size_t index = input->filled % input->chunk_count;
	uint64_t start = clock_now();
	ssize_t count = reader_read(config->reader, input->ring + index * input->chunk_bytes,
				    config->chunk_records, &input->error);
	if (count <= 0) {
		input->rc = (int)count;
		return false;
	}
	if (input->filled == 0)
		input->trial = (struct file_trial){.share = reader_progress(config->reader),
						   .read_ns = clock_now() - start};
	input->counts[index] = (size_t)count;
	input->filled++;
	return true;
}

static void *read_ahead(void *argument)
{
	struct file_input *input = argument;
	while (!input->ended) {
		uv_sem_wait(&input->vacancies);
		input->ended = *input->config.cancel || !fill_next_chunk(input);
		uv_async_send(input->wake);
	}
	return NULL;
}

/* The time that fresh pages take is not the transform's, so this leaves malloc with used ones for
 * about as many results as there will be. */
static void begin_trial(struct file_input *input, size_t records)
{
	const struct transform *transform = engine_transform(flow_config(input->flow)->engine);
	size_t size = transform_most_results(transform, 0, records) * transform->out_size;
	struct buffer *buffer = buffer_get(flow_buffers(input->flow), size);
	if (buffer != NULL)
		memset(buffer->data, 0, size);
	buffer_put(buffer);
	input->trial_began = clock_now();
}

static bool ready(struct input *self)
{
	struct file_input *input = file_input_of(self);
	if (input->draining || (input->on_trial && input->taken > 0))
		return false;
	return input->ended || input->taken < input->filled;
}

static struct chunk *read_chunk(struct input *self)
{
	struct file_input *input = file_input_of(self);
	if (!ready(self))
		return NULL;
	if (input->taken == input->filled) {
		input->draining = true;
		flow_drain(input->flow, FLOW_NO_DEADLINE);
		return NULL;
	}
	size_t index = input->taken++ % input->chunk_count;
	struct chunk *chunk = &input->chunks[index];
	chunk_init(chunk);
	chunk->job.in = input->ring + index * input->chunk_bytes;
	chunk->job.count = input->counts[index];
	/* Memory that cannot be pinned costs a staging copy and nothing else. */
	chunk->job.best_route = input->pinned ? ROUTE_DIRECT_IN : ROUTE_STAGED;
	if (input->on_trial)
		begin_trial(input, chunk->job.count);
	return chunk;
}

static bool keep(struct input *self, struct chunk *chunk)
{
	struct file_input *input = file_input_of(self);
	size_t size = chunk->job.count * input->config.record_size;
	struct buffer *buffer = buffer_copy(flow_buffers(input->flow), chunk->job.in, size);
	chunk->payloads[SOURCE_INPUT] =
		(struct payload){.buffer = buffer, .records = chunk->job.count};
	return buffer != NULL;
}

static void fail(struct file_input *input, const struct chunk *chunk, uint64_t last)
{
	struct error error;
	if (chunk->job.fault != 0)
		error_format(&error, "%s",
			     job_describe_fault(&chunk->job,
						engine_transform(flow_config(input->flow)->engine))
				     .text);
	else
		error_format(&error, "%s", chunk->rejection);
	error_prefix(&error, "in records %" PRIu64 " to %" PRIu64, input->records_transformed + 1,
		     last);
	flow_fail(input->flow, -EIO, &error);
}

static void on_transformed(struct input *self, struct chunk *chunk)
{
	struct file_input *input = file_input_of(self);
	uint64_t last = input->records_transformed + input->counts[chunk - input->chunks];
	if (chunk->rejection != NULL) {
		fail(input, chunk, last);
		return;
	}
	if (input->on_trial) {
		input->trial.transform_ns = clock_now() - input->trial_began;
		if (!input->config.on_trial(input->config.context, &input->trial))
			return;
		input->on_trial = false;
	}
	input->records_transformed = last;
	input->config.on_progress(input->config.context, last);
}

static void settle(struct input *self, struct chunk *chunk UNUSED)
{
	struct file_input *input = file_input_of(self);
	if (!input->on_trial)
		uv_sem_post(&input->vacancies);
}

static enum progress drain(struct input *self UNUSED, bool overdue UNUSED)
{
	return PROGRESS_DONE;
}

static void leave_flow(struct input *self)
{
	struct file_input *input = file_input_of(self);
	if (input->pinned)
		engine_unpin(flow_config(input->flow)->engine, input->ring);
	if (input->on_trial)
		input->taken = 0;
	input->on_trial = false;
}

static const struct input_ops file_input_ops = {
	.read = read_chunk,
	.keep = keep,
	.transformed = on_transformed,
	.settle = settle,
	.ready = ready,
	.drain = drain,
	.destroy = leave_flow,
};

int file_input_create(const struct file_input_config *config, struct file_input **created,
		      struct error *error)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	size_t size = roundup(config->chunk_records * config->record_size, page);
	size_t count = MAX(2, MIN(MAX_CHUNKS, RING_BYTES / size));
	uint8_t *ring = memory_map(count * size);
	if (ring == NULL)
		return error_set(error, ENOMEM, "cannot allocate %s", text_size(count * size).text);
	struct file_input *input = memory_alloc(1, sizeof(*input));
	input->input.ops = &file_input_ops;
	input->config = *config;
	input->chunk_count = count;
	input->chunk_bytes = size;
	input->ring = ring;
	input->on_trial = config->on_trial != NULL;
	input->wake = handle_async(config->loop, NULL, NULL);
	REQUIRE(uv_sem_init(&input->vacancies, (unsigned)count) == 0);
	REQUIRE(pthread_create(&input->reading, NULL, read_ahead, input) == 0);
	*created = input;
	return 0;
}

void file_input_destroy(struct file_input *input)
{
	if (input == NULL)
		return;
	*input->config.cancel = true;
	uv_sem_post(&input->vacancies);
	pthread_join(input->reading, NULL);
	uv_sem_destroy(&input->vacancies);
	handle_close(input->wake);
	memory_unmap(input->ring, input->chunk_count * input->chunk_bytes);
	free(input);
}

void file_input_start(struct file_input *input, struct flow *flow)
{
	struct error ignored;
	input->flow = flow;
	input->pinned = engine_pin(flow_config(flow)->engine, input->ring,
				   input->chunk_count * input->chunk_bytes, &ignored) == 0;
	flow_start(flow, &input->input);
}

int file_input_check(const struct file_input *input, struct error *error)
{
	if (input->rc != 0)
		*error = input->error;
	return input->rc;
}
