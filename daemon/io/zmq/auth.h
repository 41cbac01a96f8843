/* Who gets in. CURVE alone admits any client key, so libzmq asks this ZAP handler about each.
 * Loop thread only. */
#pragma once

#include <stdint.h>
#include <uv.h>

#include "base/error.h"
#include "settings/settings.h"

struct auth;

/* Makes the context's one socket a CURVE server for the keys that the settings allow. */
int auth_create(uv_loop_t *loop, void *context, void *socket, const char *side,
		const struct socket_settings *settings, struct auth **created, struct error *error);
void auth_destroy(struct auth *auth);
