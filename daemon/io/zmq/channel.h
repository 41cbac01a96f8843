/* A channel is the input or the output socket, on the loop. Loop thread only.
 *
 * ZMQ_FD signals an edge, which any call on the socket can use up. So the descriptor only wakes
 * the loop, and the owner asks channel_events before it lets the loop sleep. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "base/error.h"
#include "io/zmq/auth.h"
#include "io/zmq/endpoint.h"
#include "io/zmq/peers.h"
#include "settings/settings.h"

struct channel {
	const char *side; /* "input" or "output". */
	void *socket;     /* NULL once closed. */
	struct peers *peers;
	uv_poll_t *poll;
	int events;
	bool stale; /* Set by whoever sends or receives: events has to be read again. */
};

/* Makes the socket, which the caller may then give more options before it opens the endpoints. */
void channel_init(struct channel *channel, uv_loop_t *loop, void *context, const char *side,
		  enum socket_kind kind);

/* Closes the socket and keeps the peers. */
void channel_close(struct channel *channel);
void channel_finish(struct channel *channel);

/* ZMQ_POLLIN and ZMQ_POLLOUT; none once closed. */
int channel_events(struct channel *channel);
