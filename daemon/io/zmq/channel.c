#include "io/zmq/channel.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/json.h"
#include "base/text.h"
#include "io/zmq/announcement.h"
#include "io/zmq/auth.h"
#include "io/zmq/endpoint.h"
#include "io/zmq/zmq_util.h"
#include "proto/port.h"

#define DANGEROUS_QUEUE_BYTES GIB
/* As long as keepalive takes over an idle connection. */
#define DEAD_HOST_NS (60 * NS_PER_S)

static void on_readable(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
	struct channel *channel = poll->data;
	channel->stale = true;
}

int channel_init(struct channel *channel, uv_loop_t *loop, const char *side,
		 const struct socket_settings *settings, unsigned threads, struct error *error)
{
	static const int types[] = {
		[SOCKET_PULL] = ZMQ_PULL, [SOCKET_SUB] = ZMQ_SUB,   [SOCKET_ROUTER] = ZMQ_ROUTER,
		[SOCKET_PUB] = ZMQ_XPUB,  [SOCKET_PUSH] = ZMQ_PUSH,
	};
	void *context = zmq_ctx_new();
	if (context == NULL)
		return error_errno(error, "cannot start ZeroMQ");
	size_t endpoints = settings->bind.count + settings->connect.count;
	REQUIRE(zmq_ctx_set(context, ZMQ_IO_THREADS,
			    settings->io_threads != SETTING_AUTO
				    ? settings->io_threads
				    : (int)MAX(MAX(endpoints, threads), 1)) == 0);
	void *socket = zmq_util_socket(context, types[settings->kind]);
	/* Not ZMTP heartbeats, which take a peer that is held back for a dead one. */
	zmq_util_set(socket, ZMQ_TCP_KEEPALIVE, 1);
	zmq_util_set(socket, ZMQ_TCP_KEEPALIVE_IDLE, 30);
	zmq_util_set(socket, ZMQ_TCP_KEEPALIVE_INTVL, 10);
	zmq_util_set(socket, ZMQ_TCP_KEEPALIVE_CNT, 3);
	*channel = (struct channel){
		.side = side,
		.settings = settings,
		.context = context,
		.socket = socket,
		.peers = peers_create(loop, context, socket, side),
		.poll = handle_poll(loop, zmq_util_get(socket, ZMQ_FD), on_readable, channel),
		.stale = true,
	};
	if (settings->secret_key.value == NULL)
		return 0;
	return auth_create(loop, context, socket, side, settings, &channel->auth, error);
}

void channel_announce(struct channel *channel, const struct layout *layout, int payload_frame,
		      size_t max_message)
{
	char *whole = NULL;
	if (channel->settings->check_layout) {
		char *text = announcement_write(layout, payload_frame, max_message,
						channel->auth != NULL);
		REQUIRE(port_announce(channel->socket, text) == 0);
		free(text);
		/* The control socket has room for every field, even with CURVE. */
		whole = announcement_write(layout, payload_frame, max_message, false);
	}
	channel->description = json_pack(
		"{so so}", "endpoint", json_text(settings_first_endpoint(channel->settings)->value),
		"announcement", json_text(whole));
	free(whole);
}

int channel_open(struct channel *channel, struct error *error)
{
	return endpoint_open_all(channel->socket, channel->peers, channel->side, channel->settings,
				 (size_t)zmq_ctx_get(channel->context, ZMQ_IO_THREADS), error);
}

void channel_close(struct channel *channel)
{
	if (channel->socket == NULL)
		return;
	peers_detach(channel->peers);
	handle_close(channel->poll);
	zmq_close(channel->socket);
	auth_destroy(channel->auth);
	zmq_util_terminate(channel->context);
	channel->context = channel->socket = NULL;
}

void channel_finish(struct channel *channel)
{
	channel_close(channel);
	peers_destroy(channel->peers);
	json_decref(channel->description);
	*channel = (struct channel){0};
}

int channel_events(struct channel *channel)
{
	if (channel->socket == NULL)
		return 0;
	if (channel->stale)
		channel->events = zmq_util_get(channel->socket, ZMQ_EVENTS);
	channel->stale = false;
	return channel->events;
}

void channel_review(struct channel *channel, size_t largest_message)
{
	peers_drop_dead(channel->peers, DEAD_HOST_NS);
	/* ZeroMQ's queues count messages, so what they can hold is known only once sizes are. */
	size_t peers = MAX(peers_counts(channel->peers)->connected, 1);
	size_t worst = peers * (size_t)channel->settings->queue * largest_message;
	if (channel->warned_of_queue || worst <= DANGEROUS_QUEUE_BYTES)
		return;
	channel->warned_of_queue = true;
	log_warning(
		"with messages of %s and %zu peer%s, %s.queue = %d lets ZeroMQ hold %s when the "
		"stream backs up; lower it",
		text_size(largest_message).text, peers, peers == 1 ? "" : "s", channel->side,
		channel->settings->queue, text_size(worst).text);
}
