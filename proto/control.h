/* Changing a daemon's parameters over its control socket. Any thread. */
#pragma once

#include <jansson.h>

#include "proto/structpipe.h"

/* The request for a list of "NAME=VALUE", or NULL if it is not one. */
json_t *control_set_request(const char *const *assignments, struct structpipe_error *error);

/* As structpipe_set. Unless instance is NULL, any other run of a daemon refuses. */
int control_set(const char *path, const char *instance, const char *const *assignments,
		int timeout_ms, struct structpipe_error *error);
