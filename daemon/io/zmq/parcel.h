/* The message that an output sends for a chunk. Loop thread only. */
#pragma once

#include "flow/flow.h"
#include "io/zmq/message.h"
#include "proto/wire.h"

/* One message to send. */
struct parcel {
	struct message *envelope;
	int first;                  /* The frames before this one stay behind. */
	int emptied;                /* A frame that goes without its bytes, or MESSAGE_NO_FRAME. */
	const uint8_t *fingerprint; /* Or NULL. Goes in place of the envelope's. */
	/* Goes in place of the payload or, in a message without one, of the last frame. */
	struct buffer *buffer;
	size_t size, records;
	/* A frame of ours, before the frame at index, which may be one past the last. */
	struct {
		const void *bytes; /* Or NULL. */
		size_t size;
		int index;
	} extra;
};

/* The memory that it keeps in use until it has left. */
size_t parcel_footprint(const struct parcel *parcel);

struct topic {
	const void *bytes;
	size_t size;
};

/* The first frame, apart from the extra one. */
struct topic parcel_topic(const struct parcel *parcel);

/* What the parcels of one pub or push output have in common. */
struct parcel_form {
	enum output_source from;
	bool takes_references;
	uint8_t fingerprint[WIRE_FINGERPRINT_SIZE];
	struct message bare; /* The envelope of chunks that have none. */
};

void parcel_form_init(struct parcel_form *form, const struct output_settings *settings,
		      const struct layout *layout);
void parcel_form_finish(struct parcel_form *form);

/* It borrows from both. */
struct parcel parcel_make(struct parcel_form *form, const struct chunk *chunk);

/* Puts the records of as many as most chunks into a new buffer for the parcel, which is the first
 * one's. Returns how many; for 1 the parcel is as it was, and otherwise the caller owns the buffer.
 */
size_t parcel_join(struct parcel *parcel, struct parcel_form *form, const struct chunk *chunk,
		   size_t most, struct buffer_pool *buffers);
