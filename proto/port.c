#include "proto/port.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/support.h"

#define MAX_THREADS 64 /* The bits of ZMQ_AFFINITY. */
#define KEY_SIZE 32
/* ZMQ_METADATA. zmq.h hides it as a draft, but every build of libzmq 4.3 honours it. */
#define OPTION_METADATA 95

static int copy_key(char copy[PORT_KEY_TEXT_SIZE], const char *key, const char *name,
		    struct structpipe_error *error)
{
	uint8_t bytes[KEY_SIZE];
	if (strlen(key) != PORT_KEY_TEXT_SIZE - 1 || zmq_z85_decode(bytes, key) == NULL)
		return support_fail(error, EINVAL, "curve.%s is not 40 characters of Z85", name);
	explicit_bzero(bytes, sizeof(bytes));
	memcpy(copy, key, PORT_KEY_TEXT_SIZE);
	return 0;
}

static int take_keys(struct port_context *context, const struct structpipe_curve *curve,
		     struct structpipe_error *error)
{
	if (curve->server_key == NULL && curve->secret_key != NULL)
		return support_fail(error, EINVAL, "curve.secret_key needs curve.server_key");
	if (curve->server_key == NULL)
		return 0;
	int rc = copy_key(context->server_key, curve->server_key, "server_key", error);
	if (rc == 0 && curve->secret_key != NULL)
		rc = copy_key(context->secret_key, curve->secret_key, "secret_key", error);
	if (rc < 0)
		return rc;
	rc = curve->secret_key != NULL
		     ? zmq_curve_public(context->public_key, context->secret_key)
		     : zmq_curve_keypair(context->public_key, context->secret_key);
	if (rc != 0)
		return support_fail(error, ENOTSUP, "this libzmq was built without CURVE");
	context->curve = true;
	return 0;
}

int port_context_init(struct port_context *context, size_t endpoints,
		      const struct structpipe_curve *curve, struct structpipe_error *error)
{
	if (endpoints == 0)
		return support_fail(error, EINVAL, "the options name no endpoint");
	int rc = take_keys(context, curve, error);
	if (rc < 0)
		return rc;
	context->zmq = zmq_ctx_new();
	if (context->zmq == NULL)
		return support_fail(error, EMFILE, "cannot start ZeroMQ: %s", zmq_strerror(errno));
	context->threads = MIN(endpoints, MAX_THREADS);
	zmq_ctx_set(context->zmq, ZMQ_IO_THREADS, (int)context->threads);
	zmq_ctx_set(context->zmq, ZMQ_BLOCKY, 0);
	return 0;
}

void port_context_finish(struct port_context *context)
{
	while (context->zmq != NULL && zmq_ctx_term(context->zmq) != 0 && errno == EINTR)
		continue;
	explicit_bzero(context, sizeof(*context));
}

void port_set(struct port *port, int option, int value)
{
	zmq_setsockopt(port->socket, option, &value, sizeof(value));
}

int port_announce(void *socket, const char *text)
{
	if (text == NULL)
		return 0;
	char *property;
	int size = asprintf(&property, PORT_ANNOUNCEMENT ":%s", text);
	if (size < 0)
		return -ENOMEM;
	int rc = zmq_setsockopt(socket, OPTION_METADATA, property, (size_t)size) == 0 ? 0 : -errno;
	free(property);
	return rc;
}

static bool open_monitor(struct port *port, struct port_context *context, int events)
{
	char address[40];
	snprintf(address, sizeof(address), "inproc://monitor.%u", context->monitors++);
	port->monitor = zmq_socket(context->zmq, ZMQ_PAIR);
	/* A full monitor would freeze the I/O thread that reports to it. */
	return port->monitor != NULL &&
	       zmq_setsockopt(port->monitor, ZMQ_RCVHWM, &(int){0}, sizeof(int)) == 0 &&
	       zmq_socket_monitor(port->socket, address, events) == 0 &&
	       zmq_connect(port->monitor, address) == 0;
}

static bool set_keys(void *socket, const struct port_context *context)
{
	size_t size = PORT_KEY_TEXT_SIZE;
	return zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, context->server_key, size) == 0 &&
	       zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, context->public_key, size) == 0 &&
	       zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, context->secret_key, size) == 0;
}

int port_open(struct port *port, struct port_context *context, int type, int queue, int events,
	      struct structpipe_error *error)
{
	port->socket = zmq_socket(context->zmq, type);
	if (port->socket == NULL || (events != 0 && !open_monitor(port, context, events)) ||
	    (context->curve && !set_keys(port->socket, context))) {
		int code = errno;
		port_close(port);
		return support_fail(error, code, "cannot make a socket: %s", zmq_strerror(code));
	}
	/* The other way go only subscriptions, which a limit would drop. */
	port_set(port, ZMQ_SNDHWM, type == ZMQ_SUB ? 0 : queue);
	port_set(port, ZMQ_RCVHWM, type == ZMQ_XPUB ? 0 : queue);
	/* Not ZMTP heartbeats: with a full receive queue they abort libzmq 4.3.4 and 4.3.5. */
	port_set(port, ZMQ_TCP_KEEPALIVE, 1);
	port_set(port, ZMQ_TCP_KEEPALIVE_IDLE, 30);
	port_set(port, ZMQ_TCP_KEEPALIVE_INTVL, 10);
	port_set(port, ZMQ_TCP_KEEPALIVE_CNT, 3);
	return 0;
}

void port_close(struct port *port)
{
	if (port->monitor != NULL) {
		zmq_socket_monitor(port->socket, NULL, 0);
		zmq_close(port->monitor);
	}
	if (port->socket != NULL)
		zmq_close(port->socket);
	*port = (struct port){0};
}

/* Left to itself, libzmq puts connections that arrive together on one thread. */
static void prepare(struct port *port, const struct port_context *context, const char *endpoint,
		    size_t index)
{
	uint64_t affinity = UINT64_C(1) << index % context->threads;
	zmq_setsockopt(port->socket, ZMQ_AFFINITY, &affinity, sizeof(affinity));
	port_set(port, ZMQ_IPV6, strchr(endpoint, '[') != NULL);
}

int port_connect(struct port *port, const struct port_context *context, const char *endpoint,
		 size_t index, struct structpipe_error *error)
{
	prepare(port, context, endpoint, index);
	while (zmq_connect(port->socket, endpoint) != 0)
		if (errno != EINTR)
			return support_fail(error, EINVAL, "cannot connect to \"%s\": %s", endpoint,
					    zmq_strerror(errno));
	return 0;
}

/* An ipc bind would replace whatever is at the path. Only a dead socket may go. */
static bool is_taken(const char *endpoint)
{
	static const char scheme[] = "ipc://";
	struct stat status;
	if (strncmp(endpoint, scheme, strlen(scheme)) != 0)
		return false;
	const char *path = endpoint + strlen(scheme);
	if (lstat(path, &status) != 0)
		return false;
	if (!S_ISSOCK(status.st_mode))
		return true;
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return true;
	bool dead = connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0 &&
		    errno == ECONNREFUSED;
	close(fd);
	return !dead;
}

int port_join(struct port *port, const struct port_context *context, const char *const *connect,
	      const char *const *bind, struct structpipe_error *error)
{
	size_t connects = support_list_length(connect);
	for (size_t i = 0; i < connects; i++) {
		int rc = port_connect(port, context, connect[i], i, error);
		if (rc < 0)
			return rc;
	}
	for (size_t i = 0; i < support_list_length(bind); i++) {
		if (is_taken(bind[i]))
			return support_fail(error, EADDRINUSE,
					    "cannot bind \"%s\": a file or a live socket is there",
					    bind[i]);
		prepare(port, context, bind[i], connects + i);
		if (zmq_bind(port->socket, bind[i]) != 0)
			return support_fail(error, errno, "cannot bind \"%s\": %s", bind[i],
					    zmq_strerror(errno));
	}
	return 0;
}

static bool receive_part(void *socket, zmq_msg_t *part)
{
	while (zmq_msg_recv(part, socket, ZMQ_DONTWAIT) < 0)
		if (errno != EINTR)
			return false;
	return true;
}

bool port_next_event(struct port *port, struct port_event *event)
{
	zmq_msg_t part;
	zmq_msg_init(&part);
	bool found = receive_part(port->monitor, &part);
	if (found) {
		uint16_t kind;
		int32_t value;
		memcpy(&kind, zmq_msg_data(&part), sizeof(kind));
		memcpy(&value, (char *)zmq_msg_data(&part) + sizeof(kind), sizeof(value));
		*event = (struct port_event){kind, value};
		receive_part(port->monitor, &part); /* The endpoint. */
	}
	zmq_msg_close(&part);
	return found;
}

int port_send(struct port *port, const void *data, size_t size, int flags)
{
	while (zmq_send(port->socket, data, size, flags) < 0)
		if (errno != EINTR)
			return -errno;
	return 0;
}

static bool grow(struct port_message *message)
{
	size_t capacity = 2 * message->capacity + 8;
	struct structpipe_frame *frames = reallocarray(message->frames, capacity, sizeof(*frames));
	if (frames == NULL)
		return false;
	message->frames = frames;
	zmq_msg_t *parts = calloc(capacity, sizeof(*parts));
	if (parts == NULL)
		return false;
	for (size_t i = 0; i < message->count; i++) {
		zmq_msg_init(&parts[i]);
		zmq_msg_move(&parts[i], &message->parts[i]);
	}
	free(message->parts);
	message->parts = parts;
	message->capacity = capacity;
	return true;
}

static void clear(struct port_message *message)
{
	while (message->count > 0)
		zmq_msg_close(&message->parts[--message->count]);
}

int port_receive(struct port *port, struct port_message *message)
{
	clear(message);
	zmq_msg_t part;
	zmq_msg_init(&part);
	int rc = 0;
	for (bool more = true; more;) {
		if (!receive_part(port->socket, &part)) {
			rc = -EAGAIN;
			break;
		}
		more = zmq_msg_more(&part);
		if (message->count == message->capacity && !grow(message)) {
			rc = -ENOMEM;
			continue;
		}
		zmq_msg_init(&message->parts[message->count]);
		zmq_msg_move(&message->parts[message->count++], &part);
	}
	zmq_msg_close(&part);
	/* A small frame lives inside its zmq_msg_t, so its address is known only now. */
	for (size_t i = 0; i < message->count; i++)
		message->frames[i] = (struct structpipe_frame){zmq_msg_data(&message->parts[i]),
							       zmq_msg_size(&message->parts[i])};
	return rc;
}

void port_message_finish(struct port_message *message)
{
	clear(message);
	free(message->parts);
	free(message->frames);
}
