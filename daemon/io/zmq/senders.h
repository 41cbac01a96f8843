/* How the records of each peer that has announced them fit ours, worked out once for each
 * connection. One thread at a time. */
#pragma once

#include <zmq.h>

#include "io/zmq/fit.h"

struct senders;

struct senders *senders_create(const struct layout *ours);
void senders_destroy(struct senders *senders);

struct finding {
	enum fit fit;
	const char *cause; /* Unless it is good; valid until the next call. */
	bool news;         /* It is the first for this connection. */
};

/* payload is frame index of a message of that many frames. It is good if it is empty, if its sender
 * has announced nothing, or if the announcement is about another frame. */
struct finding senders_check(struct senders *senders, zmq_msg_t *payload, size_t index,
			     size_t frames);
