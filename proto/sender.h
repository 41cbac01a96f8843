/* A producer's socket: whole messages out, and a close that accounts for them.
 * One thread at a time. */
#pragma once

#include <stdatomic.h>

#include "proto/port.h"
#include "proto/receivers.h"
#include "proto/wire.h"

/* It starts zeroed, and must not move. */
struct sender {
	struct port_context context;
	struct port port;
	struct receivers receivers;
	struct structpipe_producer_options options; /* Without its strings. */
	uint8_t fingerprint[WIRE_FINGERPRINT_SIZE];
	struct structpipe_frame *frames; /* The user's; their bytes follow the array. */
	size_t frame_count;
	bool strict; /* A publisher waits for a subscriber to the topic. */
	struct structpipe_frame *subscriptions; /* Own their bytes. */
	size_t subscription_count;
	int64_t settled_ms; /* When a first subscriber's other topics should have come too. */
	int64_t updated_ms;
	uint64_t messages;  /* Handed to libzmq, */
	atomic_size_t held; /* of which it still has this many. */
	bool busy;          /* It has held some since the receivers were last updated. */
};

/* libzmq has data until it calls release(context). */
struct sender_payload {
	const void *data;
	size_t size;
	void (*release)(void *context);
	void *context;
};

/* options has its defaults filled in. announcement may be NULL. */
int sender_init(struct sender *sender, const struct structpipe_producer_options *options,
		const char *announcement, struct structpipe_error *error);
void sender_finish(struct sender *sender);

int sender_set_frames(struct sender *sender, const struct structpipe_frame *frames, size_t count,
		      struct structpipe_error *error);

/* Catches up with who has come and gone. Call it now and then. */
void sender_update(struct sender *sender);

/* -EAGAIN if there is no room and wait is false. After a failure release is never called. */
int sender_send(struct sender *sender, const struct sender_payload *payload, bool wait,
		struct structpipe_error *error);

/* Waits until the receivers have everything. Only sender_finish may follow. */
int sender_deliver(struct sender *sender, struct structpipe_error *error);
