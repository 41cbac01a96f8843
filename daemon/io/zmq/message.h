/* A ZeroMQ message: its frames as they came, and the result that takes the payload's place. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <zmq.h>

#include "io/zmq/buffer.h"
#include "io/zmq/channel.h"
#include "settings/settings.h"

#define MESSAGE_NO_FRAME (-1)

/* It starts zeroed, and can be used again after message_clear without allocating. */
struct message {
	zmq_msg_t *frames;
	int count, capacity;
	int routing;    /* How many leading frames belong to a router. */
	int connection; /* For a router: the descriptor that it came through. */
	int payload; /* Its index, or MESSAGE_NO_FRAME if the message is too short to have one. */
	int params;  /* Likewise. */
	size_t excess_frames; /* Discarded, being over SETTINGS_MAX_FRAMES. */
	/* Sent in place of the payload or, in a message without one, of the last frame. */
	struct buffer *result;
	bool followed; /* Another is ready to be sent right after it. */
};

/* Reads a whole message and finds its parts. False when none is waiting. */
bool message_receive(struct message *message, struct channel *channel,
		     const struct input_settings *settings);

/* Adds a copy of bytes as the last frame. */
void message_append(struct message *message, const void *bytes, size_t size);

/* Lets go of a frame's bytes, leaving it empty. */
void message_empty_frame(struct message *message, int index);

/* The memory that the message keeps in use, with what libzmq spends on it. */
size_t message_footprint(const struct message *message);

/* A frame of ours to send along, before the frame at index, which may be one past the last. */
struct extra_frame {
	const void *bytes;
	size_t size;
	int index;
};

/* Returns 0 once the message is queued for a peer, and its result is then libzmq's. Otherwise it
 * is left as it was: -EAGAIN if the socket is full, -EHOSTUNREACH if it reached nobody. extra may
 * be NULL. */
int message_send(struct message *message, struct channel *channel, const struct extra_frame *extra);

/* Sends a copy instead, if the message is one frame so small that a copy costs libzmq nothing.
 * Nobody learns whether that reached a subscriber, or when it left. False if it was not sent. */
bool message_send_copy(struct message *message, struct channel *channel);

void message_clear(struct message *message);
void message_finish(struct message *message);
