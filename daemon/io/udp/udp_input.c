#include "io/udp/udp_input.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/handle.h"
#include "base/memory.h"
#include "base/text.h"
#include "flow/intake.h"
#include "io/udp/receiver.h"
#include "io/udp/sockets.h"

#define LEAST_BLOCKS 4 /* For each port. */
/* More than a 10 Gbit link brings. */
#define FLOOD_BYTES_PER_MS (2 * MIB)
#define FLOOD_BATCHES 8 /* With room for fewer, waiting for a full one could fill the pool. */

struct port {
	struct receiver *receiver;
	struct block *block;
	size_t index, offset; /* Of the next datagram in the block. */
};

/* Consecutive datagrams of one block. */
struct run {
	struct chunk chunk;
	struct block *block; /* Until it has been transformed. */
	const uint8_t *bytes;
	size_t size;
	struct run *next_spare;
};

struct udp_input {
	struct input input;
	const struct flow_config *config;
	struct intake intake;
	size_t join_bytes; /* Datagrams are joined while they are less than this. */
	bool pinned, gathers_floods, draining, gave_up;
	struct block_pool pool;
	struct port ports[SETTINGS_MAX_ENDPOINTS];
	size_t port_count, turn;
	struct run *spares;
	uint64_t ms, ms_bytes; /* The loop's time, and what it has read at that time. */
	uv_async_t *wake;
	struct datagram_counts logged;
	struct log_limit lost_log, dropped_log;
};

static struct udp_input *input_of(struct input *self)
{
	return CONTAINER_OF(self, struct udp_input, input);
}

/* Returns how many datagrams follow in the port's block, having left one that is used up. */
static size_t count_waiting(struct udp_input *input, struct port *port)
{
	for (;;) {
		struct block *next = port->block->next;
		size_t count = port->block->count - port->index;
		if (count > 0 || next == NULL)
			return count;
		block_pool_put(&input->pool, port->block);
		*port = (struct port){port->receiver, .block = next};
	}
}

/* In a flood, the wake-ups and uploads of many small batches slow the receivers down. */
static void watch_for_flood(struct udp_input *input, size_t bytes)
{
	uint64_t now = uv_now(input->config->loop);
	if (now != input->ms) {
		engine_expect_flood(input->config->engine,
				    input->ms_bytes / (now - input->ms) >= FLOOD_BYTES_PER_MS);
		input->ms = now;
		input->ms_bytes = 0;
	}
	input->ms_bytes += bytes;
}

static struct chunk *take_run(struct udp_input *input, struct port *port, size_t waiting)
{
	struct run *run = input->spares != NULL ? input->spares : memory_alloc(1, sizeof(*run));
	input->spares = run->next_spare;
	const struct datagram *datagrams = port->block->datagrams + port->index;
	size_t count = 1;
	run->size = datagrams[0].size;
	for (; run->size < input->join_bytes && !datagrams[0].is_raw && count < waiting &&
	       !datagrams[count].is_raw;
	     count++)
		run->size += datagrams[count].size;
	run->block = port->block;
	run->block->users++;
	run->bytes = port->block->bytes + port->offset;
	port->index += count;
	port->offset += run->size;
	if (input->gathers_floods)
		watch_for_flood(input, run->size);

	struct chunk *chunk = &run->chunk;
	struct error error;
	chunk_init(chunk);
	chunk->origin = (unsigned)(port - input->ports);
	if (!datagrams[0].is_raw) {
		chunk->job.in = run->bytes;
		chunk->job.count = run->size / input->intake.framing.record_size;
		chunk->job.best_route = input->pinned ? ROUTE_DIRECT_IN : ROUTE_STAGED;
	} else if (intake_take(&input->intake, chunk, run->bytes, run->size, &error) != 0) {
		chunk_reject(chunk, chunk->reason, memory_strdup(error.text));
	}
	return chunk;
}

static struct chunk *input_read(struct input *self)
{
	struct udp_input *input = input_of(self);
	for (size_t i = 0; i < input->port_count; i++) {
		struct port *port = &input->ports[input->turn++ % input->port_count];
		size_t waiting = count_waiting(input, port);
		if (waiting > 0)
			return take_run(input, port, waiting);
	}
	return NULL;
}

static bool input_keep(struct input *self, struct chunk *chunk)
{
	struct run *run = CONTAINER_OF(chunk, struct run, chunk);
	return intake_keep(&input_of(self)->intake, chunk, run->bytes, run->size);
}

static void input_transformed(struct input *self, struct chunk *chunk)
{
	block_pool_put(&input_of(self)->pool, CONTAINER_OF(chunk, struct run, chunk)->block);
}

static void input_settle(struct input *self, struct chunk *chunk)
{
	struct run *run = CONTAINER_OF(chunk, struct run, chunk);
	run->next_spare = input_of(self)->spares;
	input_of(self)->spares = run;
}

static bool input_ready(struct input *self)
{
	struct udp_input *input = input_of(self);
	for (size_t i = 0; i < input->port_count; i++) {
		if (count_waiting(input, &input->ports[i]) > 0)
			return true;
	}
	return false;
}

static void input_state(struct input *self, struct input_state *state)
{
	struct udp_input *input = input_of(self);
	for (size_t i = 0; i < input->port_count; i++)
		receiver_count(input->ports[i].receiver, &state->datagrams);
	state->pinned_bytes = input->pinned ? input->pool.size : 0;
}

static void input_review(struct input *self, bool stalled UNUSED)
{
	struct udp_input *input = input_of(self);
	struct input_state now = {0};
	input_state(self, &now);
	if (now.datagrams.lost > input->logged.lost)
		log_limited(&input->lost_log,
			    "the kernel dropped %" PRIu64
			    " datagrams; raise input.receive_buffer, or "
			    "spread them over more ports",
			    now.datagrams.lost - input->logged.lost);
	if (now.datagrams.dropped > input->logged.dropped)
		log_limited(&input->dropped_log,
			    "dropped %" PRIu64 " datagrams: input.pinned_buffer is full, since the "
			    "transform or an output is behind",
			    now.datagrams.dropped - input->logged.dropped);
	input->logged = now.datagrams;
}

static enum progress input_drain(struct input *self, bool overdue)
{
	struct udp_input *input = input_of(self);
	bool ended = true;
	for (size_t i = 0; i < input->port_count; i++) {
		if (!input->draining)
			receiver_drain(input->ports[i].receiver);
		ended &= receiver_has_ended(input->ports[i].receiver);
	}
	input->draining = true;
	bool read_all = ended && !input_ready(self);
	if (!read_all && !overdue)
		return PROGRESS_WAITING;
	input_review(self, false);
	input->gave_up = !read_all;
	return read_all ? PROGRESS_DONE : PROGRESS_LOST;
}

/* This takes a call for each datagram in the kernel, so it waits until the outputs are done. */
static void report_unread(struct udp_input *input)
{
	uint64_t total = 0;
	for (struct port *port = input->ports; port < input->ports + input->port_count; port++) {
		total += receiver_discard(port->receiver);
		for (size_t count; (count = count_waiting(input, port)) > 0; port->index += count)
			total += count;
	}
	log_error("the input was still backed up, and %" PRIu64 " datagrams in it are undelivered",
		  total);
}

static void input_close(struct input *self)
{
	struct udp_input *input = input_of(self);
	for (size_t i = 0; i < input->port_count; i++)
		receiver_stop(input->ports[i].receiver);
	if (input->gave_up)
		report_unread(input);
}

static void input_destroy(struct input *self)
{
	struct udp_input *input = input_of(self);
	for (size_t i = 0; i < input->port_count; i++)
		receiver_destroy(input->ports[i].receiver);
	for (struct run *run; (run = input->spares) != NULL;) {
		input->spares = run->next_spare;
		free(run);
	}
	if (input->pinned)
		engine_unpin(input->config->engine, input->pool.memory);
	block_pool_finish(&input->pool);
	handle_close(input->wake);
	free(input);
}

/* A datagram is a message. Several can be one chunk only where nothing would show it. */
static bool may_join(const struct settings *settings, const struct transform *transform)
{
	for (size_t i = 0; i < settings->output_count; i++) {
		const struct output_settings *output = &settings->outputs[i];
		if (output->transport == TRANSPORT_SOCKET && !output->coalesce &&
		    !transform->plan.streams[transform_stream_of(transform, output)].grows)
			return false;
	}
	return !plan_windows_messages(&transform->plan);
}

int udp_input_create(struct flow *flow, struct input **created, struct error *error)
{
	static const struct input_ops ops = {
		.read = input_read,
		.keep = input_keep,
		.transformed = input_transformed,
		.settle = input_settle,
		.ready = input_ready,
		.drain = input_drain,
		.review = input_review,
		.state = input_state,
		.close = input_close,
		.destroy = input_destroy,
	};
	const struct flow_config *config = flow_config(flow);
	const struct input_settings *settings = &config->settings->input;
	struct udp_input *input = memory_alloc(1, sizeof(*input));
	*input = (struct udp_input){
		.input.ops = &ops,
		.config = config,
		.intake = intake_make(flow),
		.wake = handle_async(config->loop, NULL, NULL),
	};
	size_t batch = engine_batch_records(config->engine) * input->intake.framing.record_size;
	if (may_join(config->settings, engine_transform(config->engine)))
		input->join_bytes = batch;
	size_t blocks = MAX(settings->pinned_buffer / BLOCK_BYTES,
			    LEAST_BLOCKS * settings->socket.bind.count);
	if (!block_pool_init(&input->pool, blocks)) {
		input_destroy(&input->input);
		return error_set(error, ENOMEM, "cannot allocate input.pinned_buffer, %s",
				 text_size(blocks * BLOCK_BYTES).text);
	}
	/* Memory that cannot be pinned costs a staging copy and nothing else. */
	input->pinned =
		engine_stats(config->engine)->on_gpu && settings->pinned_buffer > 0 &&
		engine_pin(config->engine, input->pool.memory, input->pool.size, error) == 0;
	input->gathers_floods = input->pinned && input->pool.size >= FLOOD_BATCHES * batch;
	*created = &input->input;
	return 0;
}

int udp_input_listen(struct input *self, struct error *error)
{
	struct udp_input *input = input_of(self);
	const struct input_settings *settings = &input->config->settings->input;
	const size_t count = settings->socket.bind.count;
	for (size_t i = 0; i < count; i++)
		input->ports[i].block = block_pool_take(&input->pool);
	for (; input->port_count < count; input->port_count++) {
		struct port *port = &input->ports[input->port_count];
		int fd = udp_listen(&settings->socket.bind.items[input->port_count], settings,
				    error);
		if (fd < 0)
			return fd;
		port->receiver = receiver_start(
			&(struct receiver_config){fd, input->intake.framing, settings->max_message,
						  &input->pool, port->block, input->wake});
	}
	return 0;
}
