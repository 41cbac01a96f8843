/* Tells a stream that saturates a fast connection from messages that someone is waiting for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "io/zmq/message.h"

/* A client that keeps only a few messages in flight stalls when one is held back. That ends the
 * streak, so it happens once in so many at most. */
#define STREAK_MESSAGES 32

/* It starts zeroed. */
struct streak {
	unsigned length;
	int64_t lag;
	uint64_t last_read_at;
};

/* Call it for each message as it is read. True if STREAK_MESSAGES with a large frame have come
 * fast and without a gap, and yet another is already arriving. */
bool streak_note(struct streak *streak, const struct message *message, uint64_t now);
