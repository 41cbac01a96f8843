#include "service/streak.h"

#include "base/clock.h"
#include "base/util.h"
#include "service/landing.h"

/* Even a sender that never pauses may start a message a little after the last one was read. */
#define GRACE_NS (100 * NS_PER_US)
/* A slower stream would wait without filling a batch. It may fall behind this pace only so far. */
#define LEAST_BYTES_PER_NS 2
#define MOST_LAG_NS ((int64_t)NS_PER_MS)

/* libzmq takes a frame's memory as soon as it has read the frame's size. */
bool streak_note(struct streak *streak, const struct message *message, uint64_t now)
{
	bool gapless = false;
	bool followed = true;
	size_t size = 0;
	for (int i = 0; i < message->count; i++) {
		const void *bytes = zmq_msg_data(&message->frames[i]);
		if (!landing_holds(bytes))
			continue;
		size += zmq_msg_size(&message->frames[i]);
		gapless |= landing_taken_at(bytes) <= streak->last_read_at + GRACE_NS;
		followed &= !landing_is_newest(bytes);
	}
	int64_t lag = streak->lag + (int64_t)(now - streak->last_read_at) -
		      (int64_t)(size / LEAST_BYTES_PER_NS);
	bool goes_on = gapless && lag <= MOST_LAG_NS;
	*streak = (struct streak){
		.length = goes_on ? MIN(streak->length + 1, STREAK_MESSAGES) : 0,
		.lag = goes_on ? MAX(lag, 0) : 0,
		.last_read_at = now,
	};
	return streak->length == STREAK_MESSAGES && followed;
}
