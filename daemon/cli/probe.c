#include "cli/probe.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "proto/port.h"
#include "proto/support.h"
#include "proto/wire.h"

#define QUEUE 64
#define STRAGGLER_MS 250
#define MAX_HANDSHAKE_BYTES (64 * KIB)

/* ZMTP 3, https://rfc.zeromq.org/spec/23/: a greeting, then a READY command with properties. */
#define GREETING_SIZE 64
#define GREETING_MAJOR_AT 10
#define GREETING_MECHANISM_AT 12
#define FLAG_LONG 2
#define READY "\5READY"

struct connection {
	uint8_t id[8];
	uint8_t *bytes; /* What it has sent. */
	size_t size;
	bool over;
};

struct probe {
	struct port port;
	enum structpipe_pattern pattern;
	struct connection *connections;
	size_t count, over;
	probe_heard_fn *heard;
	void *context;
};

/* The handshake is completed, so that the receiver sees a producer come and go, and no fault. */
static void greet(struct probe *probe, struct structpipe_frame id)
{
	static const char push[] = READY "\13Socket-Type\0\0\0\4PUSH";
	static const char pub[] = READY "\13Socket-Type\0\0\0\3PUB";
	bool publishes = probe->pattern == STRUCTPIPE_PUB_SUB;
	uint8_t size = (publishes ? sizeof(pub) : sizeof(push)) - 1;
	uint8_t bytes[GREETING_SIZE + 2 + sizeof(push)] = "\377\0\0\0\0\0\0\0\0\177\3\0NULL";
	bytes[GREETING_SIZE] = 4; /* A command. */
	bytes[GREETING_SIZE + 1] = size;
	memcpy(bytes + GREETING_SIZE + 2, publishes ? pub : push, size);
	if (port_send(&probe->port, id.data, id.size, ZMQ_SNDMORE | ZMQ_DONTWAIT) == 0)
		port_send(&probe->port, bytes, GREETING_SIZE + 2 + size, ZMQ_DONTWAIT);
}

/* Takes a big-endian length of width bytes, and then as many. False if they are not all there. */
static bool take_counted(struct wire_bytes *rest, size_t width, struct wire_bytes *taken)
{
	if (rest->size < width)
		return false;
	uint64_t size = 0;
	for (size_t i = 0; i < width; i++)
		size = size << 8 | rest->data[i];
	if (size > rest->size - width)
		return false;
	*taken = (struct wire_bytes){rest->data + width, size};
	*rest = (struct wire_bytes){taken->data + size, rest->size - width - size};
	return true;
}

static bool equals(struct wire_bytes bytes, const char *text)
{
	return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

/* False while there is more to come. Sets *text, for the caller to free, if there is one. */
static bool read_handshake(const struct connection *connection, char **text)
{
	const uint8_t *bytes = connection->bytes;
	if (connection->size > MAX_HANDSHAKE_BYTES ||
	    (connection->size > GREETING_MAJOR_AT && bytes[GREETING_MAJOR_AT] < 3))
		return true;
	if (connection->size < GREETING_SIZE)
		return false;
	if (memcmp(bytes + GREETING_MECHANISM_AT, "NULL", sizeof("NULL")) != 0)
		return true;
	if (connection->size == GREETING_SIZE)
		return false;
	struct wire_bytes rest = {bytes + GREETING_SIZE + 1, connection->size - GREETING_SIZE - 1};
	struct wire_bytes command;
	if (!take_counted(&rest, bytes[GREETING_SIZE] & FLAG_LONG ? 8 : 1, &command))
		return false;
	struct wire_bytes name;
	struct wire_bytes value;
	if (!take_counted(&command, 1, &name) || !equals(name, "READY"))
		return true;
	while (*text == NULL && take_counted(&command, 1, &name) &&
	       take_counted(&command, 4, &value)) {
		if (equals(name, PORT_ANNOUNCEMENT))
			*text = memory_printf("%.*s", (int)value.size, (const char *)value.data);
	}
	return true;
}

/* A ZMQ_STREAM socket marks the start and the end of a connection with no bytes. */
static int take_bytes(struct probe *probe, struct structpipe_frame id,
		      struct structpipe_frame bytes, struct error *error)
{
	struct connection fresh = {0};
	memcpy(fresh.id, id.data, MIN(id.size, sizeof(fresh.id)));
	size_t at = 0;
	while (at < probe->count &&
	       memcmp(probe->connections[at].id, fresh.id, sizeof(fresh.id)) != 0)
		at++;
	if (at == probe->count) {
		probe->connections = memory_resize(probe->connections, at + 1, sizeof(fresh));
		probe->connections[probe->count++] = fresh;
		greet(probe, id);
		return 0;
	}
	struct connection *connection = &probe->connections[at];
	if (connection->over)
		return 0;
	connection->bytes = memory_resize(connection->bytes, connection->size + bytes.size + 1, 1);
	memcpy(connection->bytes + connection->size, bytes.data, bytes.size);
	connection->size += bytes.size;
	char *text = NULL;
	connection->over = bytes.size == 0 || read_handshake(connection, &text);
	probe->over += connection->over;
	int rc = text != NULL ? probe->heard(probe->context, text, error) : 0;
	free(text);
	return rc;
}

static int listen_to(struct probe *probe, size_t endpoints, int timeout_ms, struct error *error)
{
	struct port_message message = {0};
	int64_t deadline = support_deadline(timeout_ms);
	int rc = 0;
	for (int64_t left = timeout_ms; rc == 0 && probe->over < endpoints && left > 0;
	     left = deadline - support_now_ms()) {
		if (port_receive(&probe->port, &message) == 0)
			rc = take_bytes(probe, message.frames[0], message.frames[1], error);
		else
			zmq_poll(&(zmq_pollitem_t){probe->port.socket, .events = ZMQ_POLLIN}, 1,
				 left);
		if (probe->over > 0)
			deadline = MIN(deadline, support_deadline(STRAGGLER_MS));
	}
	port_message_finish(&message);
	if (probe->over > 0)
		return rc;
	return error_set(error, ETIMEDOUT, "could not send for %d ms: %s", timeout_ms,
			 probe->count > 0 ? "the receiver does not answer"
					  : "no receiver is connected");
}

int probe_receivers(const struct peer *peer, int timeout_ms, probe_heard_fn *heard, void *context,
		    struct error *error)
{
	struct probe probe = {.pattern = peer->pattern, .heard = heard, .context = context};
	struct port_context zmq = {0};
	size_t endpoints = support_list_length(peer->connect) + support_list_length(peer->bind);
	struct structpipe_error cause;
	int rc = port_context_init(&zmq, endpoints, &(struct structpipe_curve){0}, &cause);
	if (rc == 0)
		rc = port_open(&probe.port, &zmq, ZMQ_STREAM, QUEUE, 0, &cause);
	if (rc == 0)
		rc = port_join(&probe.port, &zmq, peer->connect, peer->bind, &cause);
	if (peer_check(rc, &cause, error) == 0)
		rc = listen_to(&probe, endpoints,
			       timeout_ms != 0 ? timeout_ms : SUPPORT_DEFAULT_TIMEOUT_MS, error);
	port_close(&probe.port);
	port_context_finish(&zmq);
	for (size_t i = 0; i < probe.count; i++)
		free(probe.connections[i].bytes);
	free(probe.connections);
	return rc;
}
