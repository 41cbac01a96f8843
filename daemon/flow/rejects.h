/* The rejects directory: a file for each rejected payload, the oldest giving way to the newest.
 * Files are written on libuv's threads; the calls here belong to the loop's. */
#pragma once

#include <uv.h>

#include "base/error.h"
#include "flow/buffer.h"
#include "settings/settings.h"

struct rejects;

int rejects_create(uv_loop_t *loop, const struct settings *settings, struct rejects **created,
		   struct error *error);

/* Frees it and calls closed once the files that are waiting have been written, which may be at
 * once. Accepts NULL. */
void rejects_close(struct rejects *rejects, void (*closed)(void *context), void *context);

/* Holds the payload, unless it says in the log why it cannot keep it. reason is static. */
void rejects_keep(struct rejects *rejects, struct buffer *payload, const char *reason);
