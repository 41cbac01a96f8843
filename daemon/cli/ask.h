/* Asks a running daemon something over its control socket. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"
#include "settings/settings.h"

/* Fails if there is no answer within timeout, or if the daemon refuses: that is -EINVAL, with the
 * daemon's cause. The caller owns *reply. */
int ask_daemon(const struct settings *settings, const char *command, uint64_t timeout,
	       json_t **reply, struct error *error);

/* The same for a whole request, which it takes. */
int ask_daemon_for(const struct settings *settings, json_t *request, uint64_t timeout,
		   json_t **reply, struct error *error);

/* The same over a connection that stays open. *passed is a descriptor that came with it, or -1. */
int ask_over(int fd, const json_t *request, uint64_t timeout, json_t **reply, int *passed,
	     struct error *error);
