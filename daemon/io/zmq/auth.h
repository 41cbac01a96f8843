/* Who gets in. CURVE alone admits any client key, so libzmq asks this ZAP handler about each.
 * Loop thread only. */
#pragma once

#include <stdint.h>
#include <uv.h>

#include "base/error.h"
#include "settings/settings.h"

struct auth;

struct auth *auth_create(uv_loop_t *loop, void *context);
void auth_destroy(struct auth *auth);

/* Reads the key files, if the settings name any, to see that they are sound. */
int auth_check_keys(const struct socket_settings *settings, struct error *error);

/* The same, giving a number by which to notice that the keys have been edited. */
int auth_digest_keys(const struct socket_settings *settings, uint64_t *digest, struct error *error);

/* Makes socket a CURVE server for the allowed keys, if the settings name any. side is "input" or
 * "output". */
int auth_protect(struct auth *auth, void *socket, const char *side,
		 const struct socket_settings *settings, struct error *error);
