/* Tells whether a peer that leaves had got through its handshake, and logs and counts those that
 * were refused. The monitor's news of a handshake names no connection, and of a peer of the wrong
 * socket type there is none, so this is deduced from how many handshakes are under way. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <zmq.h>

#include "base/log.h"
#include "io/zmq/zmq_hooks.h"

#define HANDSHAKE_EVENTS                                                                           \
	(ZMQ_EVENT_ACCEPT_FAILED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED |                                 \
	 ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |                   \
	 ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL)

struct handshakes {
	/* Set by the owner; the rest starts zeroed. */
	const char *side;
	int socket_type;
	uint64_t *refused; /* The counter. */

	uint64_t begun;
	uint64_t settled; /* The handshakes up to this number are over. */
	int under_way;
	unsigned failed, abandoned; /* Reported, of peers whose disconnection is still to come. */
	struct log_limit accept_log, protocol_log, type_log;
};

/* For each connection that opens. Returns its number, from 1. */
uint64_t handshakes_begin(struct handshakes *handshakes);

/* For each of HANDSHAKE_EVENTS. */
void handshakes_note(struct handshakes *handshakes, unsigned event, int value);

/* For each connection that ends. True if its handshake had succeeded. */
bool handshakes_end(struct handshakes *handshakes, uint64_t number, enum hangup hangup);
