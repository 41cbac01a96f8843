/* What structpipe's own commands need of a producer, beyond the public header. */
#pragma once

#include "proto/structpipe.h"

/* It gives announcement, unless that is NULL, to each receiver in the handshake. As a publisher it
 * waits for a subscriber to each message's topic, and so discards nothing. */
int producer_create_strict(struct structpipe_producer **producer,
			   const struct structpipe_producer_options *options,
			   const char *announcement, struct structpipe_error *error);
