/* A producer's connections, and whether each has read all that it was sent. One thread at a time.
 *
 * libzmq cannot tell, and closing a connection whose reader is behind loses the tail. So we keep a
 * copy of each descriptor: the kernel knows what is unread, and keeps the connection open for us.
 */
#pragma once

#include "proto/port.h"

#define RECEIVERS_EVENTS                                                                           \
	(ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED | PORT_HANDSHAKE_FAILED)

/* It starts zeroed. */
struct receivers {
	struct receiver *list;
	size_t count, capacity;
	bool drop_queues;      /* libzmq discards what it holds for a receiver that leaves. */
	bool handshake_failed; /* That was the last event, so its disconnection is the next. */
	bool refused;          /* The last connection to end did so in its handshake. */
	size_t unread;         /* Bytes in the kernel at the last update. */
	size_t doubtful;       /* Receivers that may have missed records. */
};

/* Reads the port's monitor. busy: libzmq has held messages at some time since the last update. */
void receivers_update(struct receivers *receivers, struct port *port, bool busy);

/* For when libzmq has let go of the connections. Ends our half of each and waits for the other
 * side to end its own, which a ZeroMQ peer does once it has queued all that we sent. Returns how
 * many have not by the deadline. */
size_t receivers_confirm(struct receivers *receivers, int64_t deadline_ms);

void receivers_finish(struct receivers *receivers);
