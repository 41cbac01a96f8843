/* A channel is the socket of an input or an output, on the loop, with a context and I/O threads of
 * its own. Loop thread only.
 *
 * ZMQ_FD signals an edge, which any call on the socket can use up. So the descriptor only wakes
 * the loop, and the owner asks channel_events before it lets the loop sleep. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <uv.h>

#include "base/error.h"
#include "io/zmq/peers.h"
#include "layout/layout.h"
#include "settings/settings.h"

struct channel {
	const char *side; /* Its section in the settings. */
	const struct socket_settings *settings;
	void *context, *socket; /* NULL once closed. */
	struct auth *auth;      /* Or NULL. */
	struct peers *peers;
	json_t *description; /* For the control socket, once it is announced. */
	uv_poll_t *poll;
	int events;
	bool stale;      /* Set by whoever sends or receives: events has to be read again. */
	bool discarding; /* The rest of a message with too many frames is still to be read. */
	bool warned_of_queue;
};

/* Makes the socket, which the caller may give more options before it opens the channel. threads is
 * what io_threads = auto comes to, unless there are more endpoints. */
int channel_init(struct channel *channel, uv_loop_t *loop, const char *side,
		 const struct socket_settings *settings, unsigned threads, struct error *error);

/* Tells peers of the records, unless check_layout is off. */
void channel_announce(struct channel *channel, const struct layout *layout, int payload_frame,
		      size_t max_message);

/* Binds and connects every endpoint. */
int channel_open(struct channel *channel, struct error *error);

/* Closes the socket, discarding what it holds, and keeps the peers. Afterwards libzmq has none of
 * our buffers. Both accept a zeroed channel, and may run twice. */
void channel_close(struct channel *channel);
void channel_finish(struct channel *channel);

/* ZMQ_POLLIN and ZMQ_POLLOUT; none once closed. */
int channel_events(struct channel *channel);

/* Drops peers whose host has vanished, and warns if full queues of messages of this many bytes
 * would take too much memory. Call it on a timer. */
void channel_review(struct channel *channel, size_t largest_message);
