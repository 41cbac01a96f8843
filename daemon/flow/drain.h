/* Ending without loss: the input finishes first, and then each output once it has every chunk. */
#pragma once

#include "flow/delivery.h"

/* Starts zeroed. */
struct drain {
	uint64_t reading_deadline, deadline;
	bool hurried;
	bool read_all;
	bool finished[SETTINGS_MAX_OUTPUTS];
	bool lost;
};

/* What a drain works on. */
struct drain_view {
	struct input *input;
	struct delivery *deliveries;
	size_t delivery_count;
	size_t engine_chunks, engine_records; /* Not yet transformed. */
};

/* timeout is in ns, or UINT64_MAX. */
void drain_begin(struct drain *drain, const struct drain_view *view, uint64_t timeout);

/* Brings the deadline forward to about now. */
void drain_hurry(struct drain *drain);

/* Call both every DRAIN_TICK_MS until the second no longer waits. The first is true once, when the
 * input has just ended. */
#define DRAIN_TICK_MS 5
bool drain_input(struct drain *drain, const struct drain_view *view);
enum progress drain_outputs(struct drain *drain, const struct drain_view *view);
