#include "service/streak.h"

#include "base/util.h"
#include "service/landing.h"

/* libzmq asks for a frame's memory as soon as it has read the frame's size. */
static bool is_followed(const struct message *message)
{
	bool landed = false;
	for (int i = 0; i < message->count; i++) {
		const void *bytes = zmq_msg_data(&message->frames[i]);
		if (!landing_holds(bytes))
			continue;
		if (landing_is_newest(bytes))
			return false;
		landed = true;
	}
	return landed;
}

bool streak_note(struct streak *streak, const struct message *message)
{
	streak->length = is_followed(message) ? MIN(streak->length + 1, STREAK_MESSAGES) : 0;
	return streak->length == STREAK_MESSAGES;
}
