#include "flow/drain.h"

#include "base/clock.h"

/* An input takes half of this to notice that its peers are quiet. */
#define SHORTEST_NS (500 * NS_PER_MS)
/* Long enough for a drain that has nothing to wait for to end well. */
#define HURRIED_READING_NS (30 * NS_PER_MS)
#define HURRIED_NS (80 * NS_PER_MS)

void drain_begin(struct drain *drain, const struct drain_view *view, uint64_t timeout)
{
	uint64_t now = clock_now();
	timeout = MIN(MAX(timeout, SHORTEST_NS), UINT64_MAX - now);
	/* The last fifth is kept for delivering what has been read. */
	drain->reading_deadline = now + (timeout - timeout / 5);
	drain->deadline = now + timeout;
	for (size_t i = 0; i < view->delivery_count; i++) {
		struct output *output = view->deliveries[i].output;
		if (output->ops->begin_drain != NULL)
			output->ops->begin_drain(output);
	}
}

void drain_hurry(struct drain *drain)
{
	drain->hurried = true;
	drain->reading_deadline = MIN(drain->reading_deadline, clock_now() + HURRIED_READING_NS);
	drain->deadline = MIN(drain->deadline, clock_now() + HURRIED_NS);
}

static bool is_over(struct drain *drain, enum progress progress)
{
	drain->lost |= progress == PROGRESS_LOST;
	return progress != PROGRESS_WAITING;
}

bool drain_input(struct drain *drain, const struct drain_view *view)
{
	if (drain->read_all)
		return false;
	bool overdue = clock_now() >= drain->reading_deadline;
	drain->read_all = is_over(drain, view->input->ops->drain(view->input, overdue));
	return drain->read_all;
}

enum progress drain_outputs(struct drain *drain, const struct drain_view *view)
{
	uint64_t now = clock_now();
	bool waiting = !drain->read_all;
	for (size_t i = 0; i < view->delivery_count; i++) {
		const struct delivery *delivery = &view->deliveries[i];
		struct output *output = delivery->output;
		if (!drain->finished[i] && drain->read_all &&
		    view->engine_chunks + delivery->chunks == 0)
			drain->finished[i] = is_over(drain, output->ops->finish(output));
		if (!drain->finished[i] && now >= drain->deadline) {
			output->ops->give_up(output, view->engine_records + delivery->records);
			drain->finished[i] = drain->lost = true;
		}
		waiting |= !drain->finished[i];
	}
	if (waiting)
		return PROGRESS_WAITING;
	return drain->lost ? PROGRESS_LOST : PROGRESS_DONE;
}
