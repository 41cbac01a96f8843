#include "io/udp/sockets.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
	socklen_t size;
	unsigned interface; /* Or 0. */
};

static bool is_v6(const struct address *address)
{
	return address->any.sa_family == AF_INET6;
}

static bool is_multicast(const struct address *address)
{
	return is_v6(address) ? IN6_IS_ADDR_MULTICAST(&address->v6.sin6_addr)
			      : IN_MULTICAST(ntohl(address->v4.sin_addr.s_addr));
}

static bool is_loopback(const struct address *address)
{
	return is_v6(address) ? IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)
			      : ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static int look_up(const char *host, const char *port, struct address *address, struct error *error)
{
	struct addrinfo *found = NULL;
	int rc = getaddrinfo(strcmp(host, "*") == 0 ? "0.0.0.0" : host,
			     strcmp(port, "*") == 0 ? "0" : port,
			     &(struct addrinfo){.ai_socktype = SOCK_DGRAM}, &found);
	if (rc != 0)
		return error_set(error, EINVAL, "cannot find %s: %s", host, gai_strerror(rc));
	/* As for tcp://, a name stands for its IPv4 address if it has one. */
	const struct addrinfo *best = found;
	for (const struct addrinfo *each = found->ai_next; each != NULL; each = each->ai_next)
		best = best->ai_family != AF_INET && each->ai_family == AF_INET ? each : best;
	address->size = best->ai_addrlen;
	memcpy(&address->v6, best->ai_addr, address->size);
	freeaddrinfo(found);
	return 0;
}

static int resolve(const char *endpoint, const char *interface, struct address *address,
		   struct error *error)
{
	*address = (struct address){.interface = interface != NULL ? if_nametoindex(interface) : 0};
	if (interface != NULL && address->interface == 0)
		return error_set(error, ENODEV,
				 "input.interface: there is no network interface named %s",
				 interface);
	char *host = memory_strdup(endpoint + strlen("udp://"));
	char *colon = strrchr(host, ':');
	bool bracketed = host[0] == '[' && colon[-1] == ']';
	colon[-bracketed] = '\0';
	int rc = look_up(host + bracketed, colon + 1, address, error);
	free(host);
	if (rc == 0 && is_v6(address) && address->v6.sin6_scope_id == 0)
		address->v6.sin6_scope_id = address->interface;
	return rc;
}

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

static int join(int fd, const struct address *group, struct error *error)
{
	struct group_req request = {.gr_interface = group->interface};
	memcpy(&request.gr_group, &group->v6, group->size);
	int level = is_v6(group) ? IPPROTO_IPV6 : IPPROTO_IP;
	/* Or it would also get the group from any interface on which another program has joined. */
	set_option(fd, level, is_v6(group) ? IPV6_MULTICAST_ALL : IP_MULTICAST_ALL, 0);
	if (setsockopt(fd, level, MCAST_JOIN_GROUP, &request, sizeof(request)) == 0)
		return 0;
	return error_errno(error, "cannot join the group%s",
			   group->interface == 0 ? " without an input.interface" : "");
}

static void size_buffer(int fd, const char *endpoint, size_t wanted)
{
	int size = 0;
	if (set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, (int)wanted) != 0)
		set_option(fd, SOL_SOCKET, SO_RCVBUF, (int)wanted);
	/* The kernel doubles it, for its own bookkeeping. */
	getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, &(socklen_t){sizeof(size)});
	if ((size_t)size / 2 < wanted)
		log_warning(
			"input: the system caps the receive buffer of %s at %s, so a burst may be "
			"lost; raise the cap with: sysctl -w net.core.rmem_max=%zu",
			endpoint, text_size((size_t)size / 2).text, wanted);
}

static int bind_to(int fd, struct address *address, struct error *error)
{
	/* Several programs may want one group. On any other address they would steal from us. */
	if (is_multicast(address))
		set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (is_v6(address))
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
	if (bind(fd, &address->any, address->size) != 0 ||
	    getsockname(fd, &address->any, &address->size) != 0)
		return error_errno(error, "cannot bind");
	return is_multicast(address) ? join(fd, address, error) : 0;
}

static int open_socket(const struct address *address, int flags, struct error *error)
{
	int fd = socket(address->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC | flags, 0);
	return fd >= 0 ? fd : error_errno(error, "cannot open a socket");
}

int udp_listen(const struct setting_text *endpoint, const struct input_settings *settings,
	       struct error *error)
{
	struct address address;
	int rc = resolve(endpoint->value, settings->interface.value, &address, error);
	int fd = rc != 0 ? rc : open_socket(&address, SOCK_NONBLOCK, error);
	if (fd >= 0)
		size_buffer(fd, endpoint->value, settings->receive_buffer);
	rc = fd < 0 ? fd : bind_to(fd, &address, error);
	if (rc != 0) {
		error_prefix(error, "%s: %s", endpoint->origin, endpoint->value);
		if (fd >= 0)
			close(fd);
		return rc;
	}
	log_info("input: udp on %.*s:%d", (int)(strrchr(endpoint->value, ':') - endpoint->value),
		 endpoint->value,
		 ntohs(is_v6(&address) ? address.v6.sin6_port : address.v4.sin_port));
	if (!is_loopback(&address))
		log_warning("input: %s is not loopback, and UDP has no authentication",
			    endpoint->value);
	return fd;
}

int udp_connect(const char *endpoint, const char *interface, struct error *error)
{
	struct address address;
	int rc = resolve(endpoint, interface, &address, error);
	int fd = rc != 0 ? rc : open_socket(&address, 0, error);
	if (fd < 0)
		return fd;
	if (is_v6(&address))
		set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, (int)address.interface);
	else
		setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF,
			   &(struct ip_mreqn){.imr_ifindex = (int)address.interface},
			   sizeof(struct ip_mreqn));
	/* Linux takes a wildcard for the loopback address. */
	if (connect(fd, &address.any, address.size) == 0)
		return fd;
	rc = error_errno(error, "cannot reach %s", endpoint);
	close(fd);
	return rc;
}

uint32_t udp_drops(int fd)
{
	/* SO_RXQ_OVFL would tell only with the next datagram. */
	uint32_t values[SK_MEMINFO_VARS] = {0};
	getsockopt(fd, SOL_SOCKET, SO_MEMINFO, values, &(socklen_t){sizeof(values)});
	return values[SK_MEMINFO_DROPS];
}
