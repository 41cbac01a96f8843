/* The rejects directory: a file for each rejected payload, the oldest giving way to the newest.
 * Files are written on libuv's threads; the calls here belong to the loop's. */
#pragma once

#include <uv.h>
#include <zmq.h>

#include "base/error.h"
#include "settings/settings.h"

struct rejects;

int rejects_create(uv_loop_t *loop, const struct settings *settings, struct rejects **created,
		   struct error *error);

/* Both run the loop until the files that are waiting have been written, and accept NULL. */
void rejects_flush(struct rejects *rejects);
void rejects_destroy(struct rejects *rejects);

/* Takes the payload's bytes, unless it says in the log why it cannot keep them. reason is static.
 */
void rejects_keep(struct rejects *rejects, zmq_msg_t *payload, const char *reason);
