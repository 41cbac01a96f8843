#include "service/streak.h"

#include "base/clock.h"
#include "base/util.h"
#include "service/landing.h"

/* Even a sender that never pauses may start a message a little after the last one was read. */
#define GRACE_NS (100 * NS_PER_US)

/* libzmq takes a frame's memory as soon as it has read the frame's size. */
bool streak_note(struct streak *streak, const struct message *message, uint64_t now)
{
	bool gapless = false;
	bool followed = true;
	for (int i = 0; i < message->count; i++) {
		const void *bytes = zmq_msg_data(&message->frames[i]);
		if (!landing_holds(bytes))
			continue;
		gapless |= landing_taken_at(bytes) <= streak->last_read_at + GRACE_NS;
		followed &= !landing_is_newest(bytes);
	}
	streak->last_read_at = now;
	streak->length = gapless ? MIN(streak->length + 1, STREAK_MESSAGES) : 0;
	return streak->length == STREAK_MESSAGES && followed;
}
