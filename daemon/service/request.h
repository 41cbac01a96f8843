/* A request is one message on its way through the daemon. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/error.h"
#include "engine/job.h"
#include "net/message.h"
#include "service/counters.h"
#include "transform/transform.h"

struct request {
	struct message message;
	struct job job;
	size_t footprint; /* What it counts for against engine.buffer. */
	uint64_t admitted_at;
	char *rejection; /* The cause, if it has been rejected. */
	STAILQ_ENTRY(request) link;
};

/* Checks a message that has just been read, gives it a result buffer and fills in the job. On
 * failure the job is empty, and *reason and error say why. */
int request_prepare(struct request *request, const struct transform *transform,
		    const struct input_settings *settings, struct buffer_pool *buffers,
		    enum reject_reason *reason, struct error *error);

/* Once its job is done: sizes the result and lets go of the input. */
void request_settle(struct request *request, const struct transform *transform);

/* Leaves it with an empty result, and without its payload. */
void request_reject(struct request *request, struct buffer_pool *buffers, const char *cause);

/* Moves next's results to the end of last's, if both are small and have no envelope. */
bool request_merge(struct request *last, struct request *next, struct buffer_pool *buffers);

/* Makes it ready for another message. */
void request_clear(struct request *request);
