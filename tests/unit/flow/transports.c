#include "transports.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"

struct numbered {
	struct chunk chunk;
	size_t number;
	uint32_t records[10];
};

static struct generator *generator_of(struct input *self)
{
	return CONTAINER_OF(self, struct generator, input);
}

static bool generator_ready(struct input *self)
{
	return generator_of(self)->read < generator_of(self)->chunks;
}

static struct chunk *generator_read(struct input *self)
{
	struct generator *generator = generator_of(self);
	if (!generator_ready(self))
		return NULL;
	if (generator->fails_at > 0 && generator->read == generator->fails_at) {
		flow_fail(generator->flow, -EIO, &(struct error){"failed on demand"});
		return NULL;
	}
	struct numbered *numbered = memory_alloc(1, sizeof(*numbered));
	struct chunk *chunk = &numbered->chunk;
	numbered->number = generator->read++;
	chunk->footprint = sizeof(*numbered);
	if (generator->rejects_every > 0 && generator->read % generator->rejects_every == 0) {
		chunk_reject(chunk, REJECT_BAD_FRAME, memory_strdup("rejected on demand"));
		return chunk;
	}
	chunk->job.in = numbered->records;
	chunk->job.count = numbered->number % ARRAY_LENGTH(numbered->records);
	for (size_t i = 0; i < chunk->job.count; i++)
		numbered->records[i] = generator->records++;
	return chunk;
}

static bool generator_keep(struct input *self, struct chunk *chunk)
{
	size_t size = chunk->job.count * sizeof(uint32_t);
	struct buffer *buffer = buffer_get(flow_buffers(generator_of(self)->flow), size);
	memcpy(buffer->data, chunk->job.in, size);
	buffer->size = size;
	chunk->payloads[SOURCE_INPUT] =
		(struct payload){.buffer = buffer, .records = chunk->job.count};
	return true;
}

static void generator_transformed(struct input *self UNUSED, struct chunk *chunk UNUSED)
{
}

static void generator_settle(struct input *self, struct chunk *chunk)
{
	struct numbered *numbered = CONTAINER_OF(chunk, struct numbered, chunk);
	REQUIRE(numbered->number == generator_of(self)->settled);
	generator_of(self)->settled++;
	free(numbered);
}

static enum progress generator_drain(struct input *self, bool overdue)
{
	if (!generator_ready(self))
		return PROGRESS_DONE;
	return overdue ? PROGRESS_LOST : PROGRESS_WAITING;
}

static void generator_destroy(struct input *self)
{
	generator_of(self)->destroyed = true;
}

struct input *generator_open(struct generator *generator)
{
	static const struct input_ops ops = {
		.read = generator_read,
		.keep = generator_keep,
		.transformed = generator_transformed,
		.settle = generator_settle,
		.ready = generator_ready,
		.drain = generator_drain,
		.destroy = generator_destroy,
	};
	generator->input.ops = &ops;
	return &generator->input;
}

static struct discarder *discarder_of(struct output *self)
{
	return CONTAINER_OF(self, struct discarder, output);
}

static enum outcome discarder_write(struct output *self, const struct chunk *chunk, size_t *count)
{
	struct discarder *discarder = discarder_of(self);
	const struct payload *payload = &chunk->payloads[discarder->from];
	*count = 1;
	if (discarder->answer != OUTCOME_SENT)
		return discarder->answer;
	REQUIRE(payload->buffer->size == payload->records * sizeof(uint32_t));
	for (size_t i = 0; i < payload->records; i++)
		discarder->digest =
			digest_add(discarder->digest, ((const uint32_t *)payload->buffer->data)[i]);
	discarder->chunks++;
	return OUTCOME_SENT;
}

static void discarder_skip(struct output *self, const struct chunk *chunk UNUSED)
{
	discarder_of(self)->skipped++;
}

static bool discarder_ready(struct output *self, bool waiting UNUSED)
{
	return !outcome_waits(discarder_of(self)->answer);
}

static enum progress discarder_finish(struct output *self UNUSED)
{
	return PROGRESS_DONE;
}

static void discarder_give_up(struct output *self, size_t held_records)
{
	discarder_of(self)->given_up = held_records;
}

static void discarder_state(struct output *self UNUSED, struct output_state *state UNUSED)
{
}

static void discarder_destroy(struct output *self)
{
	discarder_of(self)->destroyed = true;
}

struct output *discarder_open(struct discarder *discarder)
{
	static const struct output_ops ops = {
		.write = discarder_write,
		.skip = discarder_skip,
		.ready = discarder_ready,
		.finish = discarder_finish,
		.give_up = discarder_give_up,
		.state = discarder_state,
		.destroy = discarder_destroy,
	};
	discarder->output.ops = &ops;
	return &discarder->output;
}
