/* A request on the control socket: one packet, holding a JSON object. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "base/error.h"
#include "proto/wire.h"

#define CONTROL_MAX_REQUEST 4096
#define CONTROL_MAX_SET (64 * KIB)
#define CONTROL_MAX_REPLY (128 * KIB)

enum control_command {
	CONTROL_STATUS,
	CONTROL_RELOAD,
	CONTROL_ATTACH,
	CONTROL_DETACH,
	CONTROL_SET,
	CONTROL_TAP,
};

struct control_request {
	enum control_command command;
	uint8_t token[WIRE_TOKEN_SIZE]; /* To detach. */
	json_t *params;                 /* To set: a text for each name. The caller releases it. */
	char from[128];                 /* To tap. */
	uint64_t instance;              /* Or 0. Any other run of a daemon refuses the request. */
};

int control_request_parse(const void *packet, size_t size, struct control_request *request,
			  struct error *error);

/* What stands for one of the daemon's --set options in the reply to status, which may be too small
 * for their text. */
uint32_t control_override_digest(const char *override);
