/* The pull, sub and router inputs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/cores.h"
#include "base/handle.h"
#include "base/memory.h"
#include "io/zmq/admission.h"
#include "io/zmq/pinned_pool.h"
#include "io/zmq/router.h"
#include "io/zmq/transport.h"
#include "io/zmq/zmq_util.h"

#define MAX_AUTO_THREADS 8 /* More stopped adding throughput. */
/* Shared memory is not ours, but has to count for something, or one client could queue hours of
 * work ahead of the others. */
#define SHARED_DISCOUNT 16
/* The end of a connection shows only once its backlog has been read. */
#define AFTER_STALL_NS (5 * NS_PER_S)
#define QUIET_NS (250 * NS_PER_MS)
#define QUIET_WITHOUT_PEERS_NS (20 * NS_PER_MS)
/* A router's clients can see what went unanswered, so busy ones do not hold a restart up. */
#define ROUTER_READING_NS NS_PER_S

struct socket_input {
	struct input input;
	struct flow *flow;
	const struct input_settings *settings;
	bool is_router;
	struct channel channel;
	struct admission admission;
	struct request *spares;
	struct pinned_pool pinned;
	size_t largest_message;

	uint64_t stalled_at; /* When it was last seen to stand still for lack of room. */
	struct log_limit leave_log;
	bool heard; /* A message has been read since the drain last looked. */
	uint64_t drain_began, heard_at, cut_off_before;
};

static struct socket_input *input_of(struct input *self)
{
	return CONTAINER_OF(self, struct socket_input, input);
}

static struct chunk *input_read(struct input *self)
{
	struct socket_input *input = input_of(self);
	if (input->spares == NULL)
		input->spares = memory_alloc(1, sizeof(*input->spares));
	struct request *request = input->spares;
	if (!message_receive(&request->message, &input->channel, input->settings))
		return NULL;
	input->spares = request->next_spare;
	input->heard = true;
	admission_prepare(&input->admission, request);
	size_t footprint = message_footprint(&request->message);
	input->largest_message = MAX(input->largest_message, footprint);
	request->chunk.footprint =
		footprint + (request->in.size + request->out.size) / SHARED_DISCOUNT;
	return &request->chunk;
}

static bool input_keep(struct input *self, struct chunk *chunk)
{
	return request_keep(request_of(chunk), &input_of(self)->admission.intake);
}

static void input_transformed(struct input *self, struct chunk *chunk)
{
	admission_conclude(&input_of(self)->admission, request_of(chunk));
}

static void input_settle(struct input *self, struct chunk *chunk)
{
	struct socket_input *input = input_of(self);
	struct request *request = request_of(chunk);
	request_clear(request);
	request->next_spare = input->spares;
	input->spares = request;
}

static bool input_ready(struct input *self)
{
	return channel_events(&input_of(self)->channel) & ZMQ_POLLIN;
}

static bool is_quiet(struct socket_input *input, uint64_t now)
{
	struct peers *peers = input->channel.peers;
	if (peers_sending(peers) || input->heard)
		input->heard_at = now;
	input->heard = false;
	uint64_t quiet = peers_counts(peers)->connected > 0 ? QUIET_NS : QUIET_WITHOUT_PEERS_NS;
	return now - input->heard_at >= quiet && !input_ready(&input->input);
}

static enum progress input_drain(struct input *self, bool overdue)
{
	struct socket_input *input = input_of(self);
	const struct peer_counts *counts = peers_counts(input->channel.peers);
	uint64_t now = clock_now();
	if (input->drain_began == 0) {
		input->drain_began = input->heard_at = now;
		input->cut_off_before = counts->cut_off;
	}
	bool quiet = is_quiet(input, now);
	overdue |= input->is_router && now - input->drain_began >= ROUTER_READING_NS;
	if (!quiet && !overdue)
		return PROGRESS_WAITING;
	if (input->is_router) {
		if (!quiet)
			log_warning(
				"clients are still sending; their later requests go unanswered");
		return PROGRESS_DONE;
	}
	if (!quiet)
		log_error("the input did not go quiet, and what is still on its way in is "
			  "undelivered");
	channel_close(&input->channel);
	uint64_t cut_off = counts->cut_off - input->cut_off_before;
	if (cut_off > 0)
		log_error("%" PRIu64 " producers were cut off during the drain, and what they had "
			  "on its way is undelivered",
			  cut_off);
	return quiet && cut_off == 0 ? PROGRESS_DONE : PROGRESS_LOST;
}

static void input_review(struct input *self, bool stalled)
{
	struct socket_input *input = input_of(self);
	if (stalled)
		input->stalled_at = clock_now();
	channel_review(&input->channel, input->largest_message);
}

static void input_state(struct input *self, struct input_state *state)
{
	struct socket_input *input = input_of(self);
	state->peers = *peers_counts(input->channel.peers);
	state->pinned_bytes = input->pinned.size;
}

static json_t *input_describe(struct input *self)
{
	return json_incref(input_of(self)->channel.description);
}

static void input_close(struct input *self)
{
	channel_close(&input_of(self)->channel);
}

static void input_destroy(struct input *self)
{
	struct socket_input *input = input_of(self);
	channel_finish(&input->channel);
	for (struct request *request; (request = input->spares) != NULL;) {
		input->spares = request->next_spare;
		request_destroy(request);
	}
	if (input->pinned.memory != NULL)
		engine_unpin(input->admission.engine, input->pinned.memory);
	admission_finish(&input->admission);
	free(input);
}

static void on_producer_left(void *context, bool broken)
{
	struct socket_input *input = context;
	bool stalled = input->stalled_at > 0 && clock_now() - input->stalled_at < AFTER_STALL_NS;
	if (broken || stalled)
		log_limited(
			&input->leave_log,
			"a producer %s, and its last messages may be lost; if it has ZeroMQ "
			"heartbeats, set its ZMQ_HEARTBEAT_TIMEOUT to 0, or set input.heartbeat",
			stalled ? "left while the input was backed up" : "was cut off");
}

static void open_pinned_pool(struct socket_input *input, struct engine *engine)
{
	if (!engine_stats(engine)->on_gpu)
		return;
	/* A publisher drops what we are slow to take, so a sub input never waits for room. */
	struct pinned_pool pool =
		pinned_pool_open((void (*)(void))zmq_msg_init_size, input->settings->pinned_buffer,
				 input->settings->socket.kind != SOCKET_SUB);
	struct error error;
	if (pool.memory != NULL && engine_pin(engine, pool.memory, pool.size, &error) != 0) {
		log_warning("input.pinned_buffer is not used: %s", error.text);
		pinned_pool_close();
		return;
	}
	input->pinned = pool;
}

static void configure(void *socket, const struct input_settings *settings)
{
	zmq_util_set(socket, ZMQ_HEARTBEAT_IVL, (int)handle_ms(settings->heartbeat));
	/* An answer would wait behind the producer's messages, so none is expected. */
	zmq_util_set(socket, ZMQ_HEARTBEAT_TIMEOUT, 0);
	zmq_util_set(socket, ZMQ_RCVHWM, settings->socket.queue);
	/* Only a backstop: libzmq enforces it by dropping the connection and all that it holds. */
	int64_t limit = (int64_t)MAX(4 * settings->max_message, GIB);
	zmq_util_set_bytes(socket, ZMQ_MAXMSGSIZE, &limit, sizeof(limit));
	/* A limit would drop subscriptions, and a router bounds its replies in bytes instead. */
	zmq_util_set(socket, ZMQ_SNDHWM, 0);
	if (settings->socket.kind == SOCKET_ROUTER) {
		zmq_util_set(socket, ZMQ_ROUTER_MANDATORY, 1);
		zmq_util_set(socket, ZMQ_ROUTER_HANDOVER, 1);
	}
	if (settings->socket.kind == SOCKET_SUB && settings->subscribe.count == 0)
		zmq_util_set_bytes(socket, ZMQ_SUBSCRIBE, "", 0);
	for (size_t i = 0; i < settings->subscribe.count; i++) {
		const char *topic = settings->subscribe.items[i].value;
		zmq_util_set_bytes(socket, ZMQ_SUBSCRIBE, topic, strlen(topic));
	}
}

int socket_input_create(const struct io_config *config, struct input **created, struct error *error)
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
		.describe = input_describe,
		.close = input_close,
		.destroy = input_destroy,
	};
	const struct flow_config *flow = flow_config(config->flow);
	const struct input_settings *settings = &flow->settings->input;
	struct socket_input *input = memory_alloc(1, sizeof(*input));
	input->input.ops = &ops;
	input->flow = config->flow;
	input->settings = settings;
	input->is_router = settings->socket.kind == SOCKET_ROUTER;
	admission_init(&input->admission, config);
	open_pinned_pool(input, flow->engine);
	int rc = channel_init(&input->channel, flow->loop, "input", &settings->socket,
			      MIN(cores_available() / 2, MAX_AUTO_THREADS), error);
	if (rc != 0) {
		input_destroy(&input->input);
		return rc;
	}
	configure(input->channel.socket, settings);
	/* A router's clients ask for its layouts, and see what goes unanswered. */
	if (!input->is_router) {
		channel_announce(&input->channel, engine_transform(flow->engine)->in_layout,
				 settings->payload_frame, settings->max_message);
		peers_on_leave(input->channel.peers, on_producer_left, input);
	}
	*created = &input->input;
	return 0;
}

int socket_input_listen(struct input *self, struct error *error)
{
	return channel_open(&input_of(self)->channel, error);
}

struct output *socket_input_replies(struct input *self)
{
	return router_create(input_of(self)->flow, &input_of(self)->channel);
}
