/* What structpipe's own commands need of a consumer, beyond the public header. */
#pragma once

#include <zmq.h>

#include "proto/structpipe.h"

/* A frame of the message that was last received. */
zmq_msg_t *consumer_frame(struct structpipe_consumer *consumer, size_t index);

/* These two hold just after a receive has timed out. Whether the last handshake failed, */
bool consumer_is_refused(const struct structpipe_consumer *consumer);
/* and whether every sender has gone, though not every stream has ended. */
bool consumer_is_deserted(const struct structpipe_consumer *consumer);
