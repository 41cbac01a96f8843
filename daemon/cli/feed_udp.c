/* The feed of a udp:// input. A captured payload goes to the endpoint with its own port if there is
 * one, and all else to the first. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/feed.h"
#include "flow/framing.h"
#include "io/udp/sockets.h"

#define UNFRAGMENTED_BYTES 1452 /* On Ethernet, with IPv6. */
#define REFUSAL_US 20000

struct udp_feed {
	struct feed feed;
	struct destination {
		const char *endpoint;
		unsigned long port;
		int fd;
	} destinations[SETTINGS_MAX_ENDPOINTS];
	size_t count;
};

static struct udp_feed *feed_of(struct feed *self)
{
	return CONTAINER_OF(self, struct udp_feed, feed);
}

static int fail(const struct destination *destination, struct error *error)
{
	if (errno != ECONNREFUSED)
		return error_errno(error, "cannot send to %s", destination->endpoint);
	return error_set(error, ECONNREFUSED, "no daemon listens at %s", destination->endpoint);
}

static int send_datagram(struct feed *self, const struct captured *payload, size_t records UNUSED,
			 struct error *error)
{
	const struct udp_feed *feed = feed_of(self);
	size_t index = feed->count - 1;
	while (index > 0 && feed->destinations[index].port != payload->port)
		index--;
	const struct destination *to = &feed->destinations[index];
	return send(to->fd, payload->bytes, payload->size, 0) < 0 ? fail(to, error) : 0;
}

/* A host tells of a closed port only after the datagram has gone. */
static int close_feed(struct feed *self, struct error *error)
{
	const struct udp_feed *feed = feed_of(self);
	usleep(REFUSAL_US);
	for (size_t i = 0; i < feed->count; i++) {
		int code = 0;
		getsockopt(feed->destinations[i].fd, SOL_SOCKET, SO_ERROR, &code,
			   &(socklen_t){sizeof(code)});
		errno = code;
		if (code != 0)
			return fail(&feed->destinations[i], error);
	}
	return 0;
}

static void destroy(struct feed *self)
{
	for (size_t i = 0; i < feed_of(self)->count; i++)
		close(feed_of(self)->destinations[i].fd);
	free(feed_of(self));
}

static int add_destination(struct udp_feed *feed, const char *endpoint, const char *interface,
			   struct error *error)
{
	unsigned long port = strncmp(endpoint, "udp://", 6) == 0
				     ? strtoul(strrchr(endpoint, ':') + 1, NULL, 10)
				     : 0;
	if (port == 0 || port > UINT16_MAX || feed->count == SETTINGS_MAX_ENDPOINTS)
		return error_set(
			error, EINVAL,
			"cannot send to %s; give --endpoint udp://ADDRESS:PORT, with the port "
			"in the daemon's log",
			endpoint);
	int fd = udp_connect(endpoint, interface, error);
	if (fd < 0)
		return fd;
	feed->destinations[feed->count++] = (struct destination){endpoint, port, fd};
	return 0;
}

int feed_open_udp(const struct feed_config *config, struct feed **feed, struct error *error)
{
	static const struct feed_ops ops = {send_datagram, close_feed, destroy};
	struct udp_feed *self = memory_alloc(1, sizeof(*self));
	self->feed = (struct feed){&ops, UNFRAGMENTED_BYTES, FRAMING_MAX_DATAGRAM, true};
	*feed = &self->feed;
	if (cli_option(config->cli, "topic") != NULL ||
	    cli_option(config->cli, "secret-key") != NULL ||
	    cli_option(config->cli, "server-key") != NULL)
		return error_set(error, EINVAL, "UDP has no topics and no keys");
	const struct input_settings *input = &config->cli->settings.input;
	const struct setting_list *endpoints = cli_option_all(config->cli, "endpoint");
	endpoints = endpoints->count > 0 ? endpoints : &input->socket.bind;
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < endpoints->count; i++)
		rc = add_destination(self, endpoints->items[i].value, input->interface.value,
				     error);
	return rc;
}
