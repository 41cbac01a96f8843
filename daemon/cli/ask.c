#include "cli/ask.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "service/control_path.h"
#include "service/control_request.h"

static int exchange(int fd, const char *command, uint64_t timeout, json_t **reply,
		    struct error *error)
{
	char request[64];
	int length = snprintf(request, sizeof(request), "{\"command\":\"%s\"}", command);
	/* A daemon with no room for us says so and hangs up, whether or not the request has come.
	 */
	if (send(fd, request, (size_t)length, MSG_NOSIGNAL) < 0 && errno != EPIPE)
		return error_errno(error, "cannot reach the daemon");
	if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)(timeout / NS_PER_MS)) <= 0)
		return error_set(error, ETIMEDOUT, "the daemon did not answer within %g s",
				 clock_seconds(timeout));
	char *packet = memory_alloc(1, CONTROL_MAX_REPLY);
	ssize_t size = recv(fd, packet, CONTROL_MAX_REPLY, 0);
	if (size < 0 && errno == ECONNRESET)
		size = recv(fd, packet, CONTROL_MAX_REPLY, 0);
	*reply = size > 0 ? json_loadb(packet, (size_t)size, 0, NULL) : NULL;
	free(packet);
	return *reply ? 0 : error_set(error, ECONNRESET, "the daemon went away without an answer");
}

int ask_daemon(const struct settings *settings, const char *command, uint64_t timeout,
	       json_t **reply, struct error *error)
{
	int fd = control_path_connect(settings, error);
	if (fd < 0)
		return fd;
	int rc = exchange(fd, command, timeout, reply, error);
	close(fd);
	if (rc != 0 || json_is_true(json_object_get(*reply, "ok")))
		return rc;
	error_format(error, "%s refused: %s", command, json_get_text(*reply, "error"));
	json_decref(*reply);
	return -EINVAL;
}
