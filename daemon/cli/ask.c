#include "cli/ask.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "service/control_packet.h"
#include "service/control_path.h"
#include "service/control_request.h"

static int exchange(int fd, const char *request, uint64_t timeout, json_t **reply, int *passed,
		    struct error *error)
{
	/* A daemon with no room for us says so and hangs up, whether or not the request has come.
	 */
	if (send(fd, request, strlen(request), MSG_NOSIGNAL) < 0 && errno != EPIPE)
		return error_errno(error, "cannot reach the daemon");
	if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)(timeout / NS_PER_MS)) <= 0)
		return error_set(error, ETIMEDOUT, "the daemon did not answer within %g s",
				 clock_seconds(timeout));
	char *packet = memory_alloc(1, CONTROL_MAX_REPLY);
	ssize_t size = control_packet_receive(fd, packet, CONTROL_MAX_REPLY, passed);
	if (size < 0 && errno == ECONNRESET)
		size = control_packet_receive(fd, packet, CONTROL_MAX_REPLY, passed);
	*reply = size > 0 ? json_loadb(packet, (size_t)size, 0, NULL) : NULL;
	free(packet);
	return *reply ? 0 : error_set(error, ECONNRESET, "the daemon went away without an answer");
}

int ask_over(int fd, const json_t *request, uint64_t timeout, json_t **reply, int *passed,
	     struct error *error)
{
	char *text = json_dumps(request, JSON_COMPACT);
	int rc = exchange(fd, text, timeout, reply, passed, error);
	if (rc == 0 && !json_is_true(json_object_get(*reply, "ok"))) {
		rc = error_set(error, EINVAL, "%s refused: %s", json_get_text(request, "command"),
			       json_get_text(*reply, "error"));
		json_decref(*reply);
	}
	free(text);
	return rc;
}

int ask_daemon_for(const struct settings *settings, json_t *request, uint64_t timeout,
		   json_t **reply, struct error *error)
{
	int fd = control_path_connect(settings, error);
	int rc = fd < 0 ? fd : ask_over(fd, request, timeout, reply, &(int){-1}, error);
	if (fd >= 0)
		close(fd);
	json_decref(request);
	return rc;
}

int ask_daemon(const struct settings *settings, const char *command, uint64_t timeout,
	       json_t **reply, struct error *error)
{
	return ask_daemon_for(settings, json_pack("{ss}", "command", command), timeout, reply,
			      error);
}
