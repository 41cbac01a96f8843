/* A request is one message on its way through the daemon. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "engine/job.h"
#include "io/zmq/message.h"
#include "service/own_frames.h"
#include "service/regions.h"

struct request {
	struct message message;
	struct own_frames own;
	struct region_span in, out; /* Of a shared-memory reference. */
	struct job job;
	size_t footprint; /* What it counts for against engine.buffer. */
	uint64_t admitted_at;
	char *rejection; /* The cause, if it has been rejected. */
	STAILQ_ENTRY(request) link;
};

/* Lets go of the payload, and of any shared memory. */
void request_release_input(struct request *request);

/* Leaves it with an empty result, and without its payload. */
void request_reject(struct request *request, struct buffer_pool *buffers, const char *cause);

/* Moves next's results to the end of last's, if both are small and have no envelope. */
bool request_merge(struct request *last, struct request *next, struct buffer_pool *buffers);

/* Makes it ready for another message. */
void request_clear(struct request *request);
