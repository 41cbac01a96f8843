#include "proto/control.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/support.h"

#define MAX_REPLY 16384

static bool add_assignment(json_t *params, const char *text)
{
	const char *value = strchr(text, '=');
	char *name = strndup(text, strcspn(text, "= "));
	bool valid = name != NULL && value != NULL && name[0] != '\0' &&
		     text + strlen(name) + strspn(text + strlen(name), " ") == value;
	if (valid) {
		/* They apply in order, and a later one may be for a part of an earlier one. */
		json_object_del(params, name);
		value += 1 + strspn(value + 1, " ");
		valid = json_object_set_new(params, name, json_string(value)) == 0;
	}
	free(name);
	return valid;
}

json_t *control_set_request(const char *const *assignments, struct structpipe_error *error)
{
	json_t *params = json_object();
	for (size_t i = 0; i < support_list_length(assignments); i++) {
		if (!add_assignment(params, assignments[i])) {
			support_describe(error, "expected NAME=VALUE, in UTF-8, not '%s'",
					 assignments[i]);
			json_decref(params);
			return NULL;
		}
	}
	return json_pack("{ss so}", "command", "set", "params", params);
}

static int await_outcome(int fd, int timeout_ms, struct structpipe_error *error)
{
	struct pollfd item = {.fd = fd, .events = POLLIN};
	int ready = 0;
	while ((ready = poll(&item, 1, timeout_ms)) < 0 && errno == EINTR)
		continue;
	if (ready <= 0)
		return support_fail(error, ETIMEDOUT, "the daemon did not answer");
	char packet[MAX_REPLY];
	ssize_t size = recv(fd, packet, sizeof(packet), 0);
	json_t *reply = size > 0 ? json_loadb(packet, (size_t)size, 0, NULL) : NULL;
	const char *refusal = json_string_value(json_object_get(reply, "error"));
	int rc = 0;
	if (refusal != NULL)
		rc = support_fail(error, EINVAL, "%s", refusal);
	else if (!json_is_true(json_object_get(reply, "ok")))
		rc = support_fail(error, ECONNRESET, "the daemon went away without an answer");
	json_decref(reply);
	return rc;
}

static int ask(const char *path, const char *request, int timeout_ms,
	       struct structpipe_error *error)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	if (strlen(path) >= sizeof(address.sun_path))
		return support_fail(error, ENAMETOOLONG, "%s is too long for a socket's path",
				    path);
	memcpy(address.sun_path, path, strlen(path));
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	bool sent = fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
		    send(fd, request, strlen(request), MSG_NOSIGNAL) >= 0;
	int code = errno;
	int rc = sent ? await_outcome(fd, timeout_ms, error)
		      : support_fail(error, code, "cannot reach a daemon at %s: %s", path,
				     strerror(code));
	if (fd >= 0)
		close(fd);
	return rc;
}

int control_set(const char *path, const char *instance, const char *const *assignments,
		int timeout_ms, struct structpipe_error *error)
{
	json_t *request = control_set_request(assignments, error);
	if (request == NULL)
		return -EINVAL;
	if (instance != NULL)
		json_object_set_new(request, "instance", json_string(instance));
	char *text = json_dumps(request, JSON_COMPACT);
	json_decref(request);
	int rc = text != NULL ? ask(path, text, timeout_ms, error) : support_no_memory(error);
	free(text);
	return rc;
}

int structpipe_set(const char *control_socket, const char *const *assignments,
		   struct structpipe_error *error)
{
	return control_set(control_socket, NULL, assignments, SUPPORT_DEFAULT_TIMEOUT_MS, error);
}
