/* The data path: reads chunks from an input while there is room, passes them through the engine,
 * and offers each to every output in order. It knows no transport. Loop thread only. */
#pragma once

#include <uv.h>

#include "engine/engine.h"
#include "flow/output.h"
#include "flow/rejects.h"
#include "flow/sequence.h"

#define FLOW_NO_DEADLINE UINT64_MAX

struct flow;

/* All of it outlives the flow. */
struct flow_config {
	uv_loop_t *loop;
	const struct settings *settings;
	struct engine *engine;
	struct rejects *rejects; /* Or NULL. */
	/* Runs once, from the loop, after a drain or flow_fail. With rc 0 nothing is undelivered.
	 */
	void (*ended)(void *context, int rc, const struct error *error);
	void *context;
	/* Or NULL. Takes an image of what the steps remember, once the results from before it have
	 * left; or gets NULL if none could be made. With this, a drain leaves the windows open, and
	 * it runs for the last place in the stream before ended does, whatever has been delivered.
	 */
	void (*saved)(void *context, struct image *image);
};

struct flow_output_state {
	const char *name;
	const struct output_settings *settings;
	struct output_counters counters;
	struct output_state own;
	size_t held_records;  /* Read, and neither taken by this output nor dropped yet. */
	const char *awaiting; /* What it is waiting for, or NULL. */
};

/* The texts are valid until the loop next runs. */
struct flow_state {
	struct input_counters counters;
	struct sequence_totals sequence;
	struct input_state input;
	size_t held_messages, held_bytes;
	uint64_t busy_ns;
	size_t output_count;
	struct flow_output_state outputs[SETTINGS_MAX_OUTPUTS];
};

/* The settings have passed sequence_check. */
struct flow *flow_create(const struct flow_config *config);

/* For the input and the outputs to be opened with. */
const struct flow_config *flow_config(const struct flow *flow);
struct buffer_pool *flow_buffers(const struct flow *flow);

/* The flow takes each. The input comes last, and chunks then move whenever the loop runs. */
void flow_add_output(struct flow *flow, struct output *output,
		     const struct output_settings *settings);
void flow_start(struct flow *flow, struct input *input);

void flow_state(struct flow *flow, struct flow_state *state);

/* What the input and the outputs say of themselves, by section. The caller owns the reference. */
json_t *flow_describe(struct flow *flow);

/* Logs what lasts, and lets the input and the outputs look at their peers. Twice a second. */
void flow_review(struct flow *flow);

/* Reads until the input has nothing more, delivers what was read, and ends; within timeout ns, or
 * FLOW_NO_DEADLINE. A second call brings the deadline forward to about now. */
void flow_drain(struct flow *flow, uint64_t timeout);

/* Makes an image at the present place in the stream, for saved; one at a time. Nothing in a drain.
 */
void flow_save(struct flow *flow);

/* The records that an output has taken so far, and whether so many have left the process. */
uint64_t flow_records_taken(const struct flow *flow, size_t output);
bool flow_has_passed_on(struct flow *flow, size_t output, uint64_t records);

/* For an input or an output that cannot go on: nothing more moves, and the flow ends with this. */
void flow_fail(struct flow *flow, int rc, const struct error *error);

/* To tear it down: flow_close, which destroys the outputs and closes the input; then stop the
 * engine; then flow_destroy. Both accept NULL. */
void flow_close(struct flow *flow);
void flow_destroy(struct flow *flow);
