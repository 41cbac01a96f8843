/* What the flow needs from an input. Loop thread only, and nothing here may block. */
#pragma once

#include <jansson.h>

#include "flow/chunk.h"

/* The answer of an input or an output that is asked to finish. */
enum progress {
	PROGRESS_WAITING,
	PROGRESS_DONE,
	PROGRESS_LOST, /* Done, and the log has said what is undelivered. */
};

struct peer_counts {
	size_t connected;
	uint64_t refused; /* For a failed handshake, or for lack of descriptors. */
	uint64_t dropped; /* Closed from our end, after the handshake. */
	uint64_t cut_off; /* Ended, by either side, with bytes on their way. */
};

struct datagram_counts {
	uint64_t received; /* From the kernel; each is then in a chunk, or dropped. */
	uint64_t dropped;  /* For lack of room. */
	uint64_t lost;     /* In the kernel. */
};

struct input_state {
	struct peer_counts peers;
	struct datagram_counts datagrams;
	size_t pinned_bytes;
	/* Or NULL. Both are valid until the loop next runs. */
	const char *failure; /* Why it cannot read at present. */
	const struct roster *roster;
};

struct input;

/* A chunk meets the first four in this order. Those marked optional may be NULL. */
struct input_ops {
	/* NULL when nothing is waiting. */
	struct chunk *(*read)(struct input *self);
	/* Fills in payloads[SOURCE_INPUT] with what was read, whole records or not. False when out
	 * of memory. Only for a flow that needs it. */
	bool (*keep)(struct input *self, struct chunk *chunk);
	/* The engine has finished with the chunk, well or not, and before any output sees it. */
	void (*transformed)(struct input *self, struct chunk *chunk);
	/* In order, once every output has taken it or the flow has given up: it is the input's
	 * again. The flow has let go of its buffers. */
	void (*settle)(struct input *self, struct chunk *chunk);

	/* Whether read has a chunk. Runs last before the loop sleeps; if the answer is no, the
	 * input must wake the loop when that changes. */
	bool (*ready)(struct input *self);
	/* Runs again and again in a drain, while the flow goes on reading. When it no longer waits,
	 * which it must not if overdue, nothing more is read. */
	enum progress (*drain)(struct input *self, bool overdue);

	/* Optional. About twice a second; stalled if the flow has had no room for a while. */
	void (*review)(struct input *self, bool stalled);
	/* Optional. Fills in a zeroed state. */
	void (*state)(struct input *self, struct input_state *state);
	/* Optional. What a peer needs to know, for the control socket; or NULL. */
	json_t *(*describe)(struct input *self);
	/* Optional. Takes no more from outside. It may run twice, and chunks stay valid. */
	void (*close)(struct input *self);
	/* Every chunk has been settled. With work under way, it frees itself when that ends. */
	void (*destroy)(struct input *self);
};

struct input {
	const struct input_ops *ops;
	bool outlasts_drain; /* Another process goes on with its stream, so no window closes. */
};
