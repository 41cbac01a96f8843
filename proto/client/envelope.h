/* The frames of a client's requests, and of the replies to them. */
#pragma once

#include "proto/client/terms.h"
#include "proto/port.h"
#include "proto/wire.h"

/* Only we read a tag, so it is in our own byte order. */
struct envelope_tag {
	uint64_t piece, attempt;
};

struct envelope_request {
	struct envelope_tag tag;
	struct structpipe_frame payload;
	struct structpipe_frame params;         /* A whole parameters frame, or empty. */
	const struct wire_reference *reference; /* Or NULL. */
};

/* Points into the message. */
struct envelope_reply {
	bool is_layout; /* Then the payload is the JSON, and there is no tag. */
	struct structpipe_frame status, payload;
	struct envelope_tag tag;
	uint64_t fingerprint; /* Of the results, if the status is OK. */
	bool in_place;        /* The results are in shared memory, */
	uint64_t records;     /* and there are this many. */
};

/* These return 0 or a negative errno, after which the port is of no more use. */
int envelope_ask_layouts(struct port *port);
int envelope_send(struct port *port, const struct terms *terms,
		  const struct envelope_request *request);

/* False for a message that answers nothing of ours. */
bool envelope_read(const struct port_message *message, const struct terms *terms,
		   struct envelope_reply *reply);
