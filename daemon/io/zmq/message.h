/* The frames of a ZeroMQ message. Once the payload has been taken out, they are the envelope that
 * its results leave in. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <zmq.h>

#include "flow/buffer.h"
#include "io/zmq/channel.h"

#define MESSAGE_NO_FRAME (-1)
/* libzmq keeps a frame this small inside its zmq_msg_t. */
#define MESSAGE_INLINE_BYTES 33

/* It starts zeroed, and can be used again after message_clear without allocating. */
struct message {
	zmq_msg_t *frames;
	int count, capacity;
	int routing;    /* How many leading frames belong to a router. */
	int connection; /* For a router: the descriptor that it came through. */
	int payload;   /* Its index, or MESSAGE_NO_FRAME if the message is too short to have one. */
	int params;    /* Likewise. */
	int reference; /* With by_reference: the frame that says where the results lie. */
	int fingerprint; /* With has_fingerprint: the frame that holds that of the first tap. */
	bool has_fingerprint;
	bool by_reference;    /* They are in a client's shared memory. */
	bool for_sender;      /* It answers a layout request. */
	size_t excess_frames; /* Discarded, being over SETTINGS_MAX_FRAMES. */
};

/* Reads a whole message and finds its parts. False when none is waiting. */
bool message_receive(struct message *message, struct channel *channel,
		     const struct input_settings *settings);

/* Fills an empty message with frames that share the bytes of the original's. */
void message_copy(struct message *message, struct message *original);

/* Adds a copy of bytes as the last frame. */
void message_append(struct message *message, const void *bytes, size_t size);

/* Lets go of a frame's bytes, leaving it empty. */
void message_empty_frame(struct message *message, int index);

/* A buffer that shares a frame's bytes. NULL when out of memory. */
struct buffer *message_share_frame(struct message *message, int index, struct buffer_pool *pool);

/* The memory that the message keeps in use, with what libzmq spends on it. */
size_t message_footprint(const struct message *message);

void message_clear(struct message *message);
void message_finish(struct message *message);
