#include "io/zmq/channel.h"

#include "base/handle.h"
#include "io/zmq/zmq_util.h"

static void on_readable(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
	struct channel *channel = poll->data;
	channel->stale = true;
}

void channel_init(struct channel *channel, uv_loop_t *loop, void *context, const char *side,
		  enum socket_kind kind)
{
	static const int types[] = {
		[SOCKET_PULL] = ZMQ_PULL, [SOCKET_SUB] = ZMQ_SUB,   [SOCKET_ROUTER] = ZMQ_ROUTER,
		[SOCKET_PUB] = ZMQ_XPUB,  [SOCKET_PUSH] = ZMQ_PUSH,
	};
	void *socket = zmq_util_socket(context, types[kind]);
	/* Not ZMTP heartbeats, which take a peer that is held back for a dead one. */
	zmq_util_set(socket, ZMQ_TCP_KEEPALIVE, 1);
	zmq_util_set(socket, ZMQ_TCP_KEEPALIVE_IDLE, 30);
	zmq_util_set(socket, ZMQ_TCP_KEEPALIVE_INTVL, 10);
	zmq_util_set(socket, ZMQ_TCP_KEEPALIVE_CNT, 3);
	*channel = (struct channel){
		.side = side,
		.socket = socket,
		.peers = peers_create(loop, context, socket, side),
		.poll = handle_poll(loop, zmq_util_get(socket, ZMQ_FD), on_readable, channel),
		.stale = true,
	};
}

void channel_close(struct channel *channel)
{
	if (channel->socket == NULL)
		return;
	peers_detach(channel->peers);
	handle_close(channel->poll);
	zmq_close(channel->socket);
	channel->socket = NULL;
}

void channel_finish(struct channel *channel)
{
	channel_close(channel);
	peers_destroy(channel->peers);
	channel->peers = NULL;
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
