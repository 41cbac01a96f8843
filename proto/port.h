/* A ZeroMQ socket as the library wants it, with its keys, I/O threads and monitor.
 * One thread at a time. */
#pragma once

#include <zmq.h>

#include "proto/structpipe.h"

#define PORT_KEY_TEXT_SIZE 41
#define PORT_ANNOUNCEMENT "X-Structpipe" /* The name of a ZMTP property. */

/* What the sockets of one producer, consumer or client share. It starts zeroed. */
struct port_context {
	void *zmq;
	size_t threads;
	unsigned monitors; /* How many there have been. */
	bool curve;
	char server_key[PORT_KEY_TEXT_SIZE];
	char public_key[PORT_KEY_TEXT_SIZE], secret_key[PORT_KEY_TEXT_SIZE];
};

/* It starts zeroed, and is so again after port_close. */
struct port {
	void *socket;
	void *monitor; /* If there is one, it must be read. */
};

struct port_event {
	unsigned kind; /* A ZMQ_EVENT_. */
	int value;
};

#define PORT_HANDSHAKE_FAILED                                                                      \
	(ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |              \
	 ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)
#define PORT_HANDSHAKE_HINT "the handshake failed: check the kind of socket and the CURVE keys"

/* The frames of one received message. It starts zeroed, and is reused. */
struct port_message {
	zmq_msg_t *parts;
	struct structpipe_frame *frames;
	size_t count, capacity;
};

int port_context_init(struct port_context *context, size_t endpoints,
		      const struct structpipe_curve *curve, struct structpipe_error *error);

/* After every port is closed. Waits for those that linger. */
void port_context_finish(struct port_context *context);

/* queue is the high-water mark, 0 for none. With no events there is no monitor. */
int port_open(struct port *port, struct port_context *context, int type, int queue, int events,
	      struct structpipe_error *error);
void port_close(struct port *port);

void port_set(struct port *port, int option, int value);

/* Has a socket give text to each peer in the handshake, unless text is NULL. It must come before
 * the socket binds or connects. 0 or a negative errno. */
int port_announce(void *socket, const char *text);

/* index, among the context's endpoints, chooses the I/O thread. */
int port_connect(struct port *port, const struct port_context *context, const char *endpoint,
		 size_t index, struct structpipe_error *error);

/* Either list may be NULL. */
int port_join(struct port *port, const struct port_context *context, const char *const *connect,
	      const char *const *bind, struct structpipe_error *error);

/* False when none is waiting. */
bool port_next_event(struct port *port, struct port_event *event);

/* Copies a frame. 0 or a negative errno, never -EINTR. */
int port_send(struct port *port, const void *data, size_t size, int flags);

/* Does not wait: 0, -EAGAIN, or -ENOMEM for a message that had to be dropped. */
int port_receive(struct port *port, struct port_message *message);
void port_message_finish(struct port_message *message);
