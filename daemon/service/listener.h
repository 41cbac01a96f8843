/* Accepts a listening socket's connections. When it cannot, they wait in the kernel's backlog, and
 * it tries again a little later rather than spin. Loop thread only. */
#pragma once

#include <stdbool.h>
#include <uv.h>

struct listener;

struct listener_config {
	const char *name; /* For the log. */
	/* Asked whenever a connection is waiting. May be NULL. */
	bool (*make_room)(void *context);
	/* Takes fd, which is non-blocking. */
	void (*accepted)(void *context, int fd);
	void *context;
};

/* Takes fd, which is non-blocking. */
struct listener *listener_create(uv_loop_t *loop, int fd, const struct listener_config *config);
void listener_destroy(struct listener *listener);
