#include "service/http.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/writer.h"
#include "service/listener.h"
#include "settings/settings_value.h"

#define IDLE_SECONDS 10U
#define GIVE_WAY_NS (500 * NS_PER_MS)

struct connection {
	int fd;
	uint64_t opened_at;
	TAILQ_ENTRY(connection) link;
};

struct http {
	/* The library's own accepting spins without descriptors, and stays off after its limit. */
	struct listener *listener;
	struct MHD_Daemon *server;
	TAILQ_HEAD(, connection) connections; /* The oldest first. */
	size_t connection_count;
	uv_poll_t *poll;
	uv_timer_t *timer;
	struct http_site site;
};

static unsigned answer(struct http *http, struct http_exchange *exchange, const char *method)
{
	if (strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0)
		return http->site.answer(http->site.context, exchange);
	fputs("only GET and HEAD are served\n", exchange->body);
	return MHD_HTTP_METHOD_NOT_ALLOWED;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
				  const char *method, const char *version UNUSED,
				  const char *upload UNUSED, size_t *upload_size UNUSED,
				  void **state UNUSED)
{
	static const char *const headers[][2] = {
		{"Cache-Control", "no-store"},
		{"Content-Security-Policy",
		 "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
		{"Cross-Origin-Resource-Policy", "same-origin"},
		{"X-Content-Type-Options", "nosniff"},
	};
	struct writer body;
	struct http_exchange exchange = {
		url,
		MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host"),
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
		writer_open(&body),
		((const struct http *)context)->site.type,
	};
	unsigned status = answer(context, &exchange, method);
	char *bytes = writer_close(&body);
	struct MHD_Response *response =
		MHD_create_response_from_buffer(body.size, bytes, MHD_RESPMEM_MUST_COPY);
	free(bytes);
	if (response == NULL)
		return MHD_NO;
	MHD_add_response_header(response, "Content-Type", exchange.type);
	for (size_t i = 0; i < ARRAY_LENGTH(headers); i++)
		MHD_add_response_header(response, headers[i][0], headers[i][1]);
	enum MHD_Result result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static void on_timer(uv_timer_t *timer)
{
	struct http *http = timer->data;
	MHD_run(http->server);
	MHD_UNSIGNED_LONG_LONG ms = 0;
	/* At least 1: libuv would run a timer of 0 again without serving anything else. */
	if (MHD_get_timeout(http->server, &ms) == MHD_YES)
		uv_timer_start(timer, on_timer, MAX(ms, 1), 0);
}

static void on_readable(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
	struct http *http = poll->data;
	on_timer(http->timer);
}

static void on_connection_event(void *context, struct MHD_Connection *theirs, void **slot,
				enum MHD_ConnectionNotificationCode event)
{
	struct http *http = context;
	struct connection *connection = *slot;
	if (event == MHD_CONNECTION_NOTIFY_STARTED) {
		*slot = connection = memory_alloc(1, sizeof(*connection));
		connection->fd = MHD_get_connection_info(theirs, MHD_CONNECTION_INFO_CONNECTION_FD)
					 ->connect_fd;
		connection->opened_at = clock_now();
		TAILQ_INSERT_TAIL(&http->connections, connection, link);
		http->connection_count++;
	} else {
		TAILQ_REMOVE(&http->connections, connection, link);
		http->connection_count--;
		free(connection);
	}
}

/* A connection serves one request, so an old one is stuck, and must not keep a health check out. */
static bool make_room(void *context)
{
	struct http *http = context;
	const struct connection *oldest = TAILQ_FIRST(&http->connections);
	if (http->connection_count >= http->site.most_connections &&
	    clock_now() - oldest->opened_at > GIVE_WAY_NS) {
		shutdown(oldest->fd, SHUT_RDWR);
		on_timer(http->timer);
	}
	return http->connection_count < http->site.most_connections;
}

static void on_accepted(void *context, int fd)
{
	struct http *http = context;
	/* The library insists on the client's address, which nothing here uses. */
	const struct sockaddr nobody = {.sa_family = AF_UNSPEC};
	MHD_add_connection(http->server, fd, &nobody, sizeof(nobody));
	on_timer(http->timer);
}

/* "HOST:PORT", "[IPV6]:PORT", or a port alone for loopback. */
static int resolve(const char *name, const struct setting_text *listen, struct addrinfo **found,
		   struct error *error)
{
	char *copy = memory_strdup(listen->value);
	char *colon = strrchr(copy, ':');
	const char *port = colon != NULL ? colon + 1 : copy;
	const char *host = colon != NULL && colon != copy ? copy : "127.0.0.1";
	if (colon != NULL)
		*colon = '\0';
	if (host[0] == '[' && colon != NULL && colon[-1] == ']') {
		colon[-1] = '\0';
		host++;
	}
	uint64_t number = 0;
	int rc = value_parse_count(port, (struct value_range){0, UINT16_MAX}, &number, error);
	const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
	int status =
		rc == 0 ? getaddrinfo(strcmp(host, "*") ? host : "0.0.0.0", port, &hints, found)
			: 0;
	if (status != 0)
		rc = error_set(error, EINVAL, "%s", gai_strerror(status));
	if (rc != 0)
		error_prefix(error, "%s: %s.listen = %s is not ADDRESS:PORT", listen->origin, name,
			     listen->value);
	free(copy);
	return rc;
}

int http_check_address(const char *name, const struct setting_text *listen, struct error *error)
{
	struct addrinfo *found = NULL;
	int rc = resolve(name, listen, &found, error);
	if (rc == 0)
		freeaddrinfo(found);
	return rc;
}

static void announce(const struct http_site *site, int fd)
{
	struct sockaddr_storage address = {0};
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST];
	char port[NI_MAXSERV];
	REQUIRE(getsockname(fd, (struct sockaddr *)&address, &size) == 0);
	REQUIRE(getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port,
			    sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV) == 0);
	bool six = address.ss_family == AF_INET6;
	log_info("%s: http://%s%s%s:%s%s", site->name, six ? "[" : "", host, six ? "]" : "", port,
		 site->path);
	if (strncmp(host, "127.", 4) != 0 && strcmp(host, "::1") != 0)
		log_warning("%s: %s is not loopback, and anyone who reaches it can read %s",
			    site->name, host, site->exposed);
}

/* Returns the descriptor. */
static int open_listener(const char *name, const struct setting_text *listen_at,
			 struct error *error)
{
	struct addrinfo *found = NULL;
	int rc = resolve(name, listen_at, &found, error);
	if (rc != 0)
		return rc;
	const int on = 1;
	int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
	    bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0)
		rc = error_errno(error, "%s: %s cannot listen on %s", listen_at->origin, name,
				 listen_at->value);
	freeaddrinfo(found);
	if (rc != 0 && fd >= 0)
		close(fd);
	return rc != 0 ? rc : fd;
}

int http_create(uv_loop_t *loop, const struct setting_text *listen, const struct http_site *site,
		struct http **created, struct error *error)
{
	int fd = open_listener(site->name, listen, error);
	if (fd < 0)
		return fd;
	announce(site, fd);
	struct http *http = memory_alloc(1, sizeof(*http));
	*http = (struct http){.site = *site};
	TAILQ_INIT(&http->connections);
	http->server = MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL,
					on_request, http, MHD_OPTION_NOTIFY_CONNECTION,
					on_connection_event, http, MHD_OPTION_CONNECTION_TIMEOUT,
					IDLE_SECONDS, MHD_OPTION_END);
	if (http->server == NULL) {
		close(fd);
		free(http);
		return error_set(error, EIO, "cannot start the %s server", site->name);
	}
	int epoll = MHD_get_daemon_info(http->server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
	http->poll = handle_poll(loop, epoll, on_readable, http);
	http->timer = handle_timer(loop, http);
	http->listener = listener_create(
		loop, fd, &(struct listener_config){site->name, make_room, on_accepted, http});
	*created = http;
	return 0;
}

void http_destroy(struct http *http)
{
	if (http == NULL)
		return;
	listener_destroy(http->listener);
	handle_close(http->poll);
	handle_close(http->timer);
	MHD_stop_daemon(http->server);
	free(http);
}
