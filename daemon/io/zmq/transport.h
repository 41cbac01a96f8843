/* ZeroMQ as the flow's input and outputs. This is all that the rest of the daemon sees of it. */
#pragma once

#include "io/io.h"

/* The input takes no message until it listens. On failure there is nothing to destroy. */
int socket_input_create(const struct io_config *config, struct input **created,
			struct error *error);
int socket_input_listen(struct input *self, struct error *error);

/* The output that answers a router input's clients. Destroy it before the input. */
struct output *socket_input_replies(struct input *self);

/* A pub or push socket. */
int socket_output_open(struct flow *flow, const struct output_settings *settings,
		       struct output **opened, struct error *error);

/* Reads the key files, if the settings name any, and gives a number by which to notice an edit. */
int socket_digest_keys(const struct socket_settings *settings, uint64_t *digest,
		       struct error *error);
