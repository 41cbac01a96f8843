/* Tells a stream that saturates its connection from messages that someone is waiting for. */
#pragma once

#include <stdbool.h>

#include "net/message.h"

/* A client that keeps only a few messages in flight stalls when one is held back. That ends the
 * streak, so it happens once in so many at most. */
#define STREAK_MESSAGES 32

/* It starts zeroed. */
struct streak {
	unsigned length;
};

/* Call it for each message as it is read. True if this one and those before it, STREAK_MESSAGES in
 * all, each had a large frame and another already arriving behind it. */
bool streak_note(struct streak *streak, const struct message *message);
