#include "service/control.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/handle.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/socket_path.h"
#include "service/control_packet.h"
#include "service/control_path.h"
#include "service/control_request.h"
#include "service/listener.h"
#include "service/tap.h"

#define MAX_CLIENTS 256

/* The answer to detach and the end of the connection both tell a client that its memory is its own
 * again. So they wait until it is unmapped, and meanwhile the connection is not read. */
enum client_state {
	CLIENT_READING,
	CLIENT_DETACHING,
	CLIENT_LEAVING
};

struct client {
	struct control *control;
	int fd;
	uv_poll_t *poll;
	enum client_state state;
	uint64_t awaited_reload; /* Or 0. */
	struct tap tap;
	LIST_ENTRY(client) link;
};

struct control {
	uv_loop_t *loop;
	struct control_handlers handlers;
	char *path; /* Set once the file is ours to remove. */
	struct listener *listener;
	LIST_HEAD(, client) clients;
	size_t client_count;
	struct log_limit refusal_log;
};

static void client_destroy(struct client *client)
{
	LIST_REMOVE(client, link);
	client->control->client_count--;
	regions_forget_owner(client->control->handlers.regions, client);
	tap_finish(&client->tap, client->control->handlers.engine);
	handle_close(client->poll);
	close(client->fd);
	free(client);
}

static void send_reply(int fd, json_t *reply)
{
	control_packet_send(fd, reply, -1);
}

static void send_outcome(int fd, const char *failure)
{
	send_reply(fd, json_pack("{sb so}", "ok", failure == NULL, "error", json_text(failure)));
}

static void on_attached(void *owner, const uint8_t *token, const char *failure)
{
	struct client *client = owner;
	if (token == NULL) {
		log_limited(&client->control->refusal_log, "refused shared memory: %s", failure);
		send_outcome(client->fd, failure);
		return;
	}
	char hex[2 * WIRE_TOKEN_SIZE + 1];
	for (size_t i = 0; i < WIRE_TOKEN_SIZE; i++)
		snprintf(hex + 2 * i, 3, "%02x", token[i]);
	send_reply(client->fd, json_pack("{sb ss ss}", "ok", 1, "token", hex, "instance",
					 client->control->handlers.instance));
}

static void on_client_readable(uv_poll_t *poll, int status, int events);

static void on_unmapped(void *owner)
{
	struct client *client = owner;
	if (regions_detaching(client->control->handlers.regions, client))
		return;
	if (client->state == CLIENT_LEAVING) {
		client_destroy(client);
	} else if (client->state == CLIENT_DETACHING) {
		send_outcome(client->fd, NULL);
		client->state = CLIENT_READING;
		uv_poll_start(client->poll, UV_READABLE, on_client_readable);
	}
}

static const struct region_callbacks region_callbacks = {on_attached, on_unmapped};

static void await_unmapping(struct client *client, enum client_state state)
{
	client->state = state;
	uv_poll_stop(client->poll);
}

static void client_leave(struct client *client)
{
	struct regions *regions = client->control->handlers.regions;
	regions_detach_all(regions, client);
	if (regions_detaching(regions, client))
		await_unmapping(client, CLIENT_LEAVING);
	else
		client_destroy(client);
}

static json_t *override_digests(const struct settings_source *source)
{
	json_t *digests = json_array();
	for (size_t i = 0; i < source->override_count; i++)
		json_array_append_new(digests,
				      json_integer(control_override_digest(source->overrides[i])));
	return digests;
}

static void serve_tap(struct client *client, const char *from)
{
	struct engine *engine = client->control->handlers.engine;
	struct tap *tap = &client->tap;
	const bool is_new = tap->watch == NULL;
	json_t *reply = NULL;
	struct error error;
	if ((is_new ? tap_open(tap, engine, from, &reply, &error)
		    : tap_fill(tap, engine, &reply, &error)) == 0)
		control_packet_send(client->fd, reply, is_new ? tap->fd : -1);
	else
		send_outcome(client->fd, error.text);
}

/* Takes *fd if the request has a use for it. */
static void serve(struct client *client, const struct control_request *request, int *fd)
{
	struct error error;
	const struct control_handlers *handlers = &client->control->handlers;
	if (request->instance != 0 && request->instance != strtoull(handlers->instance, NULL, 16)) {
		send_outcome(client->fd, "this control socket is another daemon's");
		return;
	}
	switch (request->command) {
	case CONTROL_STATUS:
		send_reply(client->fd,
			   json_pack("{sb so so so}", "ok", 1, "status",
				     handlers->status(handlers->context), "override_digests",
				     override_digests(handlers->source), "sockets",
				     handlers->sockets(handlers->context)));
		break;
	case CONTROL_RELOAD:
	case CONTROL_SET:
		client->awaited_reload = handlers->reload(handlers->context, request->params);
		if (client->awaited_reload == 0)
			send_outcome(client->fd, "the daemon is stopping");
		break;
	case CONTROL_TAP:
		serve_tap(client, request->from);
		break;
	case CONTROL_ATTACH:
		if (*fd < 0)
			on_attached(client, NULL, "attach needs a memfd, sent as SCM_RIGHTS");
		else if (regions_attach(handlers->regions, *fd, client, &region_callbacks,
					&error) != 0)
			on_attached(client, NULL, error.text);
		*fd = -1;
		break;
	case CONTROL_DETACH:
		if (regions_detach(handlers->regions, request->token, client, &error) != 0)
			send_outcome(client->fd, error.text);
		else
			await_unmapping(client, CLIENT_DETACHING);
		break;
	}
}

static void on_client_readable(uv_poll_t *poll, int status, int events UNUSED)
{
	struct client *client = poll->data;
	char packet[CONTROL_MAX_SET + 1];
	int fd = -1;
	ssize_t size = control_packet_receive(client->fd, packet, sizeof(packet), &fd);
	if (status == 0 && size < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	struct control_request request = {0};
	struct error error;
	if (status != 0 || size <= 0)
		client_leave(client);
	else if (control_request_parse(packet, (size_t)size, &request, &error) == 0)
		serve(client, &request, &fd);
	else
		send_outcome(client->fd, error.text);
	json_decref(request.params);
	if (fd >= 0)
		close(fd);
}

const char *control_socket_path(const struct control *control)
{
	return control->path;
}

void control_reloaded(struct control *control, uint64_t number, const char *failure)
{
	if (control == NULL)
		return;
	struct client *client = NULL;
	LIST_FOREACH(client, &control->clients, link) {
		if (client->awaited_reload == number) {
			client->awaited_reload = 0;
			send_outcome(client->fd, failure);
		}
	}
}

static void on_accepted(void *context, int fd)
{
	struct control *control = context;
	if (control->client_count == MAX_CLIENTS) {
		send_outcome(fd, "too many control connections are open");
		close(fd);
		return;
	}
	struct client *client = memory_alloc(1, sizeof(*client));
	*client = (struct client){.control = control, .fd = fd};
	client->poll = handle_poll(control->loop, fd, on_client_readable, client);
	LIST_INSERT_HEAD(&control->clients, client, link);
	control->client_count++;
}

/* *fd is the caller's to close, on failure too. */
static int listen_at(struct control *control, const char *path, int *fd, struct error *error)
{
	struct sockaddr_un address;
	int rc = socket_path_address(path, &address, error);
	if (rc == 0)
		rc = socket_path_clear(path, error);
	if (rc != 0)
		return rc;
	*fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (*fd < 0 || bind(*fd, (struct sockaddr *)&address, sizeof(address)) != 0)
		return error_errno(error, "cannot bind %s", path);
	char *folder = get_current_dir_name();
	control->path = file_resolve(folder, path);
	free(folder);
	/* Nobody can connect before listen, so the mode is in place in time. */
	if (chmod(path, 0660) != 0 || listen(*fd, SOMAXCONN) != 0)
		return error_errno(error, "cannot listen on %s", path);
	return 0;
}

int control_create(uv_loop_t *loop, const struct settings *settings,
		   const struct control_handlers *handlers, struct control **created,
		   struct error *error)
{
	struct control *control = memory_alloc(1, sizeof(*control));
	*control = (struct control){.loop = loop, .handlers = *handlers};
	int fd = -1;
	char *path = NULL;
	int rc = control_path_for_server(settings, &path, error);
	if (rc == 0)
		rc = listen_at(control, path, &fd, error);
	free(path);
	if (rc != 0) {
		const struct socket_settings *input = &settings->input.socket;
		const struct setting_text *endpoint =
			input->bind.count > 0 ? input->bind.items : input->connect.items;
		error_prefix(error, "control socket");
		/* That is the first thing a second daemon with the same settings runs into. */
		if (rc == -EADDRINUSE && settings->control_socket.value == NULL)
			error_prefix(error, "%s: a daemon for %s is already running",
				     endpoint->origin, endpoint->value);
		control_destroy(control);
		if (fd >= 0)
			close(fd);
		return rc;
	}
	control->listener = listener_create(
		loop, fd, &(struct listener_config){"control", NULL, on_accepted, control});
	log_info("control: %s", control->path);
	*created = control;
	return 0;
}

void control_stop_listening(struct control *control)
{
	if (control == NULL || control->path == NULL)
		return;
	unlink(control->path);
	free(control->path);
	control->path = NULL;
	listener_destroy(control->listener);
}

void control_destroy(struct control *control)
{
	if (control == NULL)
		return;
	control_stop_listening(control);
	for (struct client *client = LIST_FIRST(&control->clients), *next; client; client = next) {
		next = LIST_NEXT(client, link);
		client_destroy(client);
	}
	free(control);
}
