/* The daemon's ZeroMQ context and its two channels. Loop thread only. */
#pragma once

#include "io/zmq/channel.h"

struct network {
	void *context; /* NULL once closed. */
	struct auth *auth;
	struct channel input;
	struct channel output;   /* Unused with a router. */
	struct channel *results; /* Where results go: one of the two. */
};

/* What each socket tells its peers of the records, or NULL for nothing. */
struct announcements {
	char *input, *output;
};

/* Opens every endpoint. Finish it on failure too. */
int network_init(struct network *network, uv_loop_t *loop, const struct settings *settings,
		 const struct announcements *announcements, struct error *error);

/* Closes the sockets, discarding what they hold, and keeps the channels' peers. Afterwards libzmq
 * holds none of our buffers. */
void network_close(struct network *network);
void network_finish(struct network *network);
