/* A request is one message on its way through the daemon: the chunk of the ZeroMQ input. */
#pragma once

#include "flow/intake.h"
#include "flow/regions.h"
#include "io/zmq/message.h"
#include "io/zmq/own_frames.h"

struct request {
	struct chunk chunk;
	struct message message;
	struct own_frames own;
	struct request *next_spare;
	struct region_span in, out; /* Of a shared-memory reference. */
	struct message original;    /* The envelope as it came, if an output takes the input. */
};

static inline struct request *request_of(struct chunk *chunk)
{
	return CONTAINER_OF(chunk, struct request, chunk);
}

/* As input_ops.keep. */
bool request_keep(struct request *request, struct intake *intake);

/* Once the engine has finished: lets go of the payload and of any shared memory, and makes the
 * other frames true of the results. */
void request_conclude(struct request *request, uint64_t out_fingerprint);

/* Makes it ready for another message. */
void request_clear(struct request *request);
void request_destroy(struct request *request);
