/* The consumer's side of sequence frames: tells what is missing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proto/wire.h"

struct tracker;

/* What one frame shows. */
struct tracker_finding {
	uint64_t missing_messages, missing_records; /* Just before this one. */
	uint64_t earlier_records; /* Sent before this consumer first heard of the stream. */
	bool out_of_order;
	bool cut_short; /* A new run began, and the last one had not ended. */
};

/* NULL when out of memory. */
struct tracker *tracker_create(void);
void tracker_destroy(struct tracker *tracker);

/* records is how many came in the frame's message. */
struct tracker_finding tracker_note(struct tracker *tracker, const struct wire_sequence *sequence,
				    uint64_t records);

/* Whether some stream has been seen, and all that were have ended. */
bool tracker_ended(const struct tracker *tracker);
