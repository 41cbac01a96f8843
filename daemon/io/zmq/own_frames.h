/* structpipe's own frames in an incoming message: finding them, and what each comes out as. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "io/zmq/message.h"
#include "proto/wire.h"

/* Positions in the message, or MESSAGE_NO_FRAME, each with what the frame there says. */
struct own_frames {
	int fingerprint_at, params_at, reference_at;
	uint64_t fingerprint;
	struct wire_bytes patches;
	struct wire_reference reference;
	bool asks_layouts;
};

/* One in the place of the params frame leaves the message without that. */
int own_frames_read(struct own_frames *own, struct message *message, struct error *error);

/* Makes them true of the results, so that these can feed another daemon. */
void own_frames_rewrite(const struct own_frames *own, struct message *message,
			uint64_t out_fingerprint, size_t results);
