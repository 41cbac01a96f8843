#include "io/zmq/endpoint.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/socket_path.h"
#include "io/zmq/zmq_util.h"

#define BACKLOG 1024

struct endpoint {
	void *socket;
	struct peers *peers;
	const char *address;
	char resolved[256];
	uint64_t threads[SETTINGS_MAX_ENDPOINTS]; /* A bit each. */
	size_t thread_count;
};

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static bool is_local(const char *address)
{
	return starts_with(address, "ipc://") || starts_with(address, "tcp://[::1]:") ||
	       starts_with(address, "tcp://localhost:") ||
	       (starts_with(address, "tcp://127.") &&
		strspn(address + strlen("tcp://"), "0123456789.:") ==
			strlen(address + strlen("tcp://")));
}

/* What comes next may use count of the endpoint's threads, from first on. */
static void use_threads(const struct endpoint *endpoint, size_t first, size_t count)
{
	REQUIRE(endpoint->thread_count > 0);
	uint64_t mask = 0;
	for (size_t i = first; i < first + count; i++)
		mask |= endpoint->threads[i % endpoint->thread_count];
	zmq_util_set_bytes(endpoint->socket, ZMQ_AFFINITY, &mask, sizeof(mask));
}

static int attach(const struct endpoint *endpoint, int (*call)(void *, const char *),
		  const char *address, struct error *error)
{
	while (call(endpoint->socket, address) != 0) {
		if (errno != EINTR)
			return error_set(error, MAX(errno, 1), "%s", zmq_strerror(errno));
	}
	return 0;
}

/* libzmq binds to an address or an interface, and takes a host's name for an unknown interface. */
static int bind_host(const struct endpoint *endpoint, struct error *error)
{
	const char *start = endpoint->address + strlen("tcp://");
	const char *port = strrchr(start, ':');
	char *host = memory_printf("%.*s", (int)(port - start), start);
	char number[INET_ADDRSTRLEN];
	struct addrinfo *found = NULL;
	int rc = getaddrinfo(host, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found);
	if (rc == 0) {
		rc = getnameinfo(found->ai_addr, found->ai_addrlen, number, sizeof(number), NULL, 0,
				 NI_NUMERICHOST);
		freeaddrinfo(found);
	}
	free(host);
	if (rc != 0)
		return error_set(error, ENODEV, "no interface or host has that name (%s)",
				 gai_strerror(rc));
	char *address = memory_printf("tcp://%s%s", number, port);
	rc = attach(endpoint, zmq_bind, address, error);
	free(address);
	return rc;
}

/* A second listener on the port of first, or -1. */
static int listen_beside(int first)
{
	struct sockaddr_storage address = {0};
	socklen_t size = sizeof(address);
	const int on = 1;
	const int off = 0;
	if (getsockname(first, (struct sockaddr *)&address, &size) != 0 ||
	    setsockopt(first, SOL_SOCKET, SO_REUSEPORT, &on, sizeof(on)) != 0)
		return -1;
	int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -1;
	if ((address.ss_family != AF_INET6 ||
	     setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off)) == 0) &&
	    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
	    setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof(on)) == 0 &&
	    bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, BACKLOG) == 0)
		return fd;
	close(fd);
	return -1;
}

/* libzmq gives a connection to the least loaded thread, but counts the load too late: those that
 * arrive together all land on one. So each thread gets a listener on the same port, the kernel
 * deals connections among the listeners, and libzmq picks between that thread and the next. The
 * first bind is an ordinary one, so a busy port is still refused, to us and to others. */
static int bind_endpoint(struct endpoint *endpoint, struct error *error)
{
	bool tcp = starts_with(endpoint->address, "tcp://");
	size_t choices = !tcp ? endpoint->thread_count : endpoint->thread_count > 2 ? 2 : 1;
	int rc = tcp ? 0 : socket_path_clear(endpoint->address + strlen("ipc://"), error);
	use_threads(endpoint, 0, choices);
	if (rc == 0)
		rc = attach(endpoint, zmq_bind, endpoint->address, error);
	if (rc == -ENODEV && tcp)
		rc = bind_host(endpoint, error);
	if (rc != 0)
		return rc;
	size_t size = sizeof(endpoint->resolved);
	REQUIRE(zmq_getsockopt(endpoint->socket, ZMQ_LAST_ENDPOINT, endpoint->resolved, &size) ==
		0);

	int first = peers_last_listener(endpoint->peers);
	for (size_t i = 1; rc == 0 && tcp && i < endpoint->thread_count; i++) {
		int fd = listen_beside(first);
		if (fd < 0) {
			log_debug("cannot share %s: %s", endpoint->resolved, strerror(errno));
			break;
		}
		use_threads(endpoint, i, choices);
		zmq_util_set(endpoint->socket, ZMQ_USE_FD, fd);
		rc = attach(endpoint, zmq_bind, endpoint->resolved, error);
		zmq_util_set(endpoint->socket, ZMQ_USE_FD, -1);
	}
	return rc;
}

int endpoint_open_all(void *socket, struct peers *peers, const char *side,
		      const struct socket_settings *settings, size_t threads, struct error *error)
{
	size_t count = settings->bind.count + settings->connect.count;
	zmq_util_set(socket, ZMQ_BACKLOG, BACKLOG);
	for (size_t index = 0; index < count; index++) {
		bool binds = index < settings->bind.count;
		const struct setting_text *setting =
			binds ? &settings->bind.items[index]
			      : &settings->connect.items[index - settings->bind.count];
		struct endpoint endpoint = {socket, peers, .address = setting->value};
		for (size_t i = index % threads; i < threads; i += count)
			endpoint.threads[endpoint.thread_count++] = UINT64_C(1) << i;

		zmq_util_set(socket, ZMQ_IPV6, strchr(endpoint.address, '[') != NULL);
		use_threads(&endpoint, 0, 1);
		int rc = binds ? bind_endpoint(&endpoint, error)
			       : attach(&endpoint, zmq_connect, endpoint.address, error);
		if (rc != 0) {
			error_prefix(error, "%s: %s cannot %s %s", setting->origin, side,
				     binds ? "bind" : "connect to", endpoint.address);
			return rc;
		}

		const char *address = binds ? endpoint.resolved : endpoint.address;
		bool curve = settings->secret_key.value != NULL;
		log_info("%s: %s %s %s%s", side, settings_socket_name(settings->kind),
			 binds ? "on" : "to", address, curve ? " with CURVE" : "");
		if (!curve && !is_local(address))
			log_warning("%s: %s is not loopback, and is neither authenticated nor "
				    "encrypted; set %s.secret_key and %s.allowed_keys for CURVE",
				    side, address, side, side);
	}
	return 0;
}
