/* Binds and connects a socket's endpoints, each on I/O threads of its own. */
#pragma once

#include "base/error.h"
#include "io/zmq/peers.h"
#include "settings/settings.h"

/* Logs each endpoint, with the port that it got, and warns of those open to the network. */
int endpoint_open_all(void *socket, struct peers *peers, const char *side,
		      const struct socket_settings *settings, size_t threads, struct error *error);
