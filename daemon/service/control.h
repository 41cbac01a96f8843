/* The control socket: a SOCK_SEQPACKET Unix socket, on which each request gets one reply.
 * Loop thread only. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <uv.h>

#include "base/error.h"
#include "flow/regions.h"
#include "settings/settings.h"

struct control;

struct control_handlers {
	json_t *(*status)(void *context);
	json_t *(*sockets)(void *context); /* Goes with each status. */
	/* Or, unless params is NULL, sets those. Returns the number that control_reloaded will
	 * have, or 0 if the daemon is stopping. */
	uint64_t (*reload)(void *context, json_t *params);
	void *context;
	struct regions *regions;
	struct engine *engine;
	const char *instance;
	const struct settings_source *source;
};

int control_create(uv_loop_t *loop, const struct settings *settings,
		   const struct control_handlers *handlers, struct control **created,
		   struct error *error);

/* Removes the socket's file, and leaves the connections open. Both accept NULL. */
void control_stop_listening(struct control *control);
void control_destroy(struct control *control);

/* Absolute; valid until it stops listening. */
const char *control_socket_path(const struct control *control);

/* Answers those who wait for that reload. failure is NULL or the cause. Accepts a NULL control. */
void control_reloaded(struct control *control, uint64_t number, const char *failure);
