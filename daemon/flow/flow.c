#include "flow/flow.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/memory.h"
#include "flow/drain.h"
#include "flow/held_image.h"
#include "flow/results.h"
#include "flow/step_log.h"

/* Bytes alone would admit millions of tiny messages, each holding on to a receive buffer. */
#define MAX_HELD_CHUNKS 8192
/* For each turn of the loop, so that signals, timers and the other direction get theirs. */
#define BURST 256
#define STALL_NS (400 * NS_PER_MS)

struct flow {
	struct flow_config config;
	size_t sources; /* The input, and each tap. */
	struct results_config results;
	struct input *input;
	struct delivery deliveries[SETTINGS_MAX_OUTPUTS];
	size_t delivery_count;
	bool keeps_input; /* An output takes the input's records. */

	/* The chunks that are held, in order. The last few are still in the engine. */
	struct chunk *first, *last;
	size_t held_chunks, held_bytes, engine_chunks, engine_records;
	struct input_counters counters;
	struct sequence *sequence; /* Or NULL. */
	uint64_t read_at, busy_ns;
	uint64_t clock; /* For the jobs, if a step goes by it. */
	struct log_limit reject_logs[REJECT_REASON_COUNT];
	struct step_log step_log;
	size_t engine_saves;
	struct held_image held_image;

	uv_prepare_t *pump;
	uv_idle_t *keep_awake;
	uv_timer_t *ticker;      /* Or NULL. */
	bool ticking;            /* A tick is in the engine. */
	uv_timer_t *drain_timer; /* NULL until a drain begins. */
	struct drain drain;
	bool ended;
};

static const struct transform *transform_of(const struct flow *flow)
{
	return engine_transform(flow->config.engine);
}

static bool has_room(const struct flow *flow)
{
	return !flow->drain.read_all && !flow->ended && flow->held_chunks < MAX_HELD_CHUNKS &&
	       flow->held_bytes < flow->config.settings->engine.buffer;
}

static void charge(struct flow *flow, struct chunk *chunk)
{
	flow->held_bytes -= chunk->charge;
	chunk->charge = chunk->footprint +
			(chunk->unpacked != NULL ? chunk->unpacked->footprint : 0) +
			(chunk->tags != NULL ? chunk->tags->footprint : 0);
	for (size_t source = 0; source < flow->sources; source++) {
		if (chunk->payloads[source].buffer != NULL)
			chunk->charge += chunk->payloads[source].buffer->footprint;
	}
	flow->held_bytes += chunk->charge;
}

static void settle_first(struct flow *flow)
{
	struct chunk *chunk = flow->first;
	flow->first = chunk->next;
	flow->held_chunks--;
	flow->held_bytes -= chunk->charge;
	for (size_t source = 0; source < flow->sources; source++)
		buffer_put(chunk->payloads[source].buffer);
	buffer_put(chunk->unpacked);
	buffer_put(chunk->tags);
	free(chunk->rejection);
	if (!chunk->is_own) {
		flow->input->ops->settle(flow->input, chunk);
	} else {
		held_image_note_settled(&flow->held_image, chunk, flow->deliveries,
					flow->delivery_count);
		image_destroy(chunk->job.image);
		free(chunk);
	}
}

/* Records that crashed the transform still go to the outputs that take the input. */
static void set_aside(struct flow *flow, struct chunk *chunk)
{
	struct payload *input = &chunk->payloads[SOURCE_INPUT];
	if (flow->config.rejects != NULL &&
	    (input->buffer != NULL || flow->input->ops->keep(flow->input, chunk)) &&
	    input->buffer->size > 0)
		rejects_keep(flow->config.rejects, input->buffer,
			     counters_reject_name(chunk->reason));
	if (!flow->keeps_input || chunk->job.count == 0) {
		buffer_put(input->buffer);
		*input = (struct payload){0};
	}
}

static void count_rejection(struct flow *flow, const struct chunk *chunk)
{
	flow->counters.rejected[chunk->reason]++;
	log_limited(&flow->reject_logs[chunk->reason], "rejected a message: %s", chunk->rejection);
}

static void reject_for_fault(struct flow *flow, struct chunk *chunk)
{
	const struct job *job = &chunk->job;
	chunk->reason = job->fault == GUARD_TIMEOUT       ? REJECT_TRANSFORM_TIMEOUT
			: job->fault == JOB_OUT_OF_MEMORY ? REJECT_OUT_OF_MEMORY
			: job->fault == JOB_GPU_FAULT     ? REJECT_GPU_FAULT
							  : REJECT_TRANSFORM_FAULT;
	chunk->rejection = memory_printf(
		"%s (%zu records)%s", job_describe_fault(job, transform_of(flow)).text, job->count,
		transform_of(flow)->plan.keeps ? "; the state may hold a part of them" : "");
}

static void conclude_event(struct flow *flow, struct chunk *chunk)
{
	const struct job *job = &chunk->job;
	flow->ticking &= job->event != EVENT_TICK;
	if (job->fault != 0 && (job->event != EVENT_TICK || job->fault != JOB_GPU_FAULT))
		log_error("%s, so %s", job_describe_fault(job, transform_of(flow)).text,
			  job->event == EVENT_SAVE ? "the state is not saved"
						   : "results of windows are lost");
	flow->drain.lost |= job->fault != 0 && flow->drain.read_all;
	if (job->event == EVENT_END)
		step_log_end_input(&flow->step_log, flow->config.engine);
	if (job->event == EVENT_SAVE) {
		flow->engine_saves--;
		held_image_replace(&flow->held_image, job->fault == 0 ? chunk : NULL);
		if (job->fault != 0)
			flow->config.saved(flow->config.context, NULL);
	}
}

static void on_transformed(void *context, struct job *job)
{
	struct flow *flow = context;
	struct chunk *chunk = CONTAINER_OF(job, struct chunk, job);
	if (job->fault != 0 && job->event == EVENT_NONE)
		reject_for_fault(flow, chunk);
	results_collect(&flow->results, transform_of(flow), chunk);
	if (flow->ended)
		return;
	flow->engine_chunks--;
	flow->engine_records -= job->count;
	step_log_review(&flow->step_log, flow->config.engine);
	if (chunk->rejection != NULL)
		set_aside(flow, chunk);
	if (!chunk->is_own)
		flow->input->ops->transformed(flow->input, chunk);
	else
		conclude_event(flow, chunk);
	if (flow->ended)
		return;
	if (job->fault != 0 && chunk->rejection != NULL)
		count_rejection(flow, chunk);
	charge(flow, chunk);
	for (size_t i = 0; i < flow->delivery_count; i++)
		delivery_add(&flow->deliveries[i], chunk);
	chunk->outputs_due--;
}

static void submit(struct flow *flow, struct chunk *chunk, bool is_own)
{
	chunk->is_own = is_own;
	chunk->job.clock = flow->clock;
	chunk->next = NULL;
	chunk->read_at = flow->read_at;
	chunk->charge = 0;
	chunk->outputs_due = 1; /* For the engine. */
	*(flow->first != NULL ? &flow->last->next : &flow->first) = chunk;
	flow->last = chunk;
	flow->held_chunks++;
	charge(flow, chunk);
	flow->engine_chunks++;
	flow->engine_records += chunk->job.count;
	engine_submit(flow->config.engine, &chunk->job, on_transformed, flow);
}

static void admit(struct flow *flow, struct chunk *chunk)
{
	if (chunk->rejection == NULL && !chunk->is_marker && flow->keeps_input &&
	    !flow->input->ops->keep(flow->input, chunk))
		chunk_reject(chunk, REJECT_OUT_OF_MEMORY,
			     memory_strdup("no memory for a copy of the records"));
	results_make_room(&flow->results, transform_of(flow), chunk);
	if (chunk->rejection != NULL)
		count_rejection(flow, chunk);
	flow->counters.messages += !chunk->is_marker;
	flow->counters.records += chunk->job.count;
	if (chunk->is_first)
		sequence_forget(flow->sequence, chunk->origin);
	sequence_note(flow->sequence, chunk->origin, chunk->job.in, chunk->job.count);
	submit(flow, chunk, false);
}

static void read_clock(struct flow *flow)
{
	if (transform_of(flow)->plan.tick > 0)
		flow->clock = MAX(flow->clock, clock_wall());
}

static void submit_event(struct flow *flow, enum job_event event)
{
	struct chunk *chunk = memory_alloc(1, sizeof(*chunk));
	chunk->job.event = event;
	chunk->job.image = event == EVENT_SAVE ? image_create(&transform_of(flow)->plan) : NULL;
	flow->engine_saves += event == EVENT_SAVE;
	read_clock(flow);
	flow->read_at = has_room(flow) ? clock_now() : flow->read_at;
	submit(flow, chunk, true);
	engine_flush_now(flow->config.engine);
}

static bool read_burst(struct flow *flow, uint64_t now)
{
	size_t count = 0;
	read_clock(flow);
	for (struct chunk *chunk; count < BURST && has_room(flow) &&
				  (chunk = flow->input->ops->read(flow->input)) != NULL;
	     count++) {
		flow->read_at = now;
		admit(flow, chunk);
	}
	if (count > 0 && has_room(flow))
		engine_flush(flow->config.engine);
	else if (count > 0)
		engine_flush_now(flow->config.engine);
	return count > 0;
}

static struct drain_view view_of(struct flow *flow)
{
	return (struct drain_view){flow->input, flow->deliveries, flow->delivery_count,
				   flow->engine_chunks, flow->engine_records};
}

static void on_drain_tick(uv_timer_t *timer)
{
	struct flow *flow = timer->data;
	struct drain_view view = view_of(flow);
	bool saves = flow->config.saved != NULL;
	if (drain_input(&flow->drain, &view) && !flow->input->outlasts_drain &&
	    (saves || transform_of(flow)->plan.remembering != NULL))
		submit_event(flow, saves ? EVENT_SAVE : EVENT_END);
	/* The deadline is for peers, and must not cost the state. */
	if (flow->engine_saves > 0 && !flow->drain.hurried)
		return;
	view = view_of(flow);
	enum progress progress =
		flow->ended ? PROGRESS_WAITING : drain_outputs(&flow->drain, &view);
	if (progress != PROGRESS_WAITING)
		flow_fail(flow, progress == PROGRESS_LOST ? -EIO : 0,
			  &(struct error){"exiting with records undelivered"});
}

/* An input that is backed up is not idle. */
static void on_tick(uv_timer_t *timer)
{
	struct flow *flow = timer->data;
	if (flow->ticking || !has_room(flow) || flow->input->ops->ready(flow->input))
		return;
	flow->ticking = true;
	submit_event(flow, EVENT_TICK);
}

static void stay_awake(uv_idle_t *idle UNUSED)
{
}

/* Runs just before the loop would sleep; every other handle only wakes it. */
static void on_pump(uv_prepare_t *pump)
{
	struct flow *flow = pump->data;
	uint64_t start = clock_now();
	bool worked = read_burst(flow, start);
	for (size_t i = 0; i < flow->delivery_count && !flow->ended; i++)
		worked |= delivery_send(&flow->deliveries[i], BURST, start);
	if (flow->ended)
		return;
	while (flow->first != NULL && flow->first->outputs_due == 0)
		settle_first(flow);
	if (held_image_is_due(&flow->held_image, flow->deliveries, flow->delivery_count))
		flow->config.saved(flow->config.context, held_image_take(&flow->held_image));
	/* Or a short run would spend much of its time waiting for the next tick. */
	if (flow->drain.read_all && flow->first == NULL)
		on_drain_tick(flow->drain_timer);
	if (flow->ended)
		return;

	bool more = false;
	for (size_t i = 0; i < flow->delivery_count; i++)
		more |= delivery_ready(&flow->deliveries[i]);
	more |= flow->input->ops->ready(flow->input) && has_room(flow);
	if (more && !flow->ended)
		uv_idle_start(flow->keep_awake, stay_awake);
	else
		uv_idle_stop(flow->keep_awake);
	if (worked)
		flow->busy_ns += clock_now() - start;
}

struct flow *flow_create(const struct flow_config *config)
{
	const struct transform *transform = engine_transform(config->engine);
	struct flow *flow = memory_alloc(1, sizeof(*flow));
	flow->config = *config;
	flow->sources = SOURCE_RESULTS + transform->plan.tap_count;
	flow->results.buffers = buffer_pool_create();
	flow->sequence = sequence_create(&config->settings->input.sequence, transform->in_layout);
	/* A transform may multiply the size of its input, but not without end. */
	flow->results.limit = MAX(GIB, 8 * config->settings->input.max_message);
	return flow;
}

const struct flow_config *flow_config(const struct flow *flow)
{
	return &flow->config;
}

struct buffer_pool *flow_buffers(const struct flow *flow)
{
	return flow->results.buffers;
}

void flow_add_output(struct flow *flow, struct output *output,
		     const struct output_settings *settings)
{
	REQUIRE(flow->input == NULL && flow->delivery_count < SETTINGS_MAX_OUTPUTS);
	flow->deliveries[flow->delivery_count++] =
		(struct delivery){.output = output, .settings = settings};
	flow->keeps_input |= settings->from == SOURCE_INPUT;
	flow->results.copies |= settings->from == SOURCE_RESULTS && !output->takes_references;
}

void flow_start(struct flow *flow, struct input *input)
{
	flow->input = input;
	flow->keep_awake = handle_idle(flow->config.loop, flow);
	flow->pump = handle_prepare(flow->config.loop, on_pump, flow);
	uint64_t tick = handle_ms(transform_of(flow)->plan.tick);
	if (tick > 0) {
		flow->ticker = handle_timer(flow->config.loop, flow);
		uv_timer_start(flow->ticker, on_tick, tick, tick);
	}
}

void flow_state(struct flow *flow, struct flow_state *state)
{
	*state = (struct flow_state){
		.counters = flow->counters,
		.sequence = sequence_totals(flow->sequence),
		.held_messages = flow->held_chunks,
		.held_bytes = flow->held_bytes,
		.busy_ns = flow->busy_ns,
		.output_count = flow->delivery_count,
	};
	if (flow->input->ops->state != NULL)
		flow->input->ops->state(flow->input, &state->input);
	for (size_t i = 0; i < flow->delivery_count; i++) {
		struct delivery *delivery = &flow->deliveries[i];
		delivery_count_wait(delivery, clock_now());
		state->outputs[i] = (struct flow_output_state){
			.name = delivery->settings->name != NULL ? delivery->settings->name
								 : SETTINGS_DEFAULT_OUTPUT,
			.settings = delivery->settings,
			.counters = delivery->counters,
			.held_records = flow->engine_records + delivery->records,
			.awaiting = delivery->awaiting,
		};
		step_log_count(&flow->step_log, flow->config.engine,
			       transform_stream_of(transform_of(flow), delivery->settings),
			       &state->outputs[i].counters);
		delivery->output->ops->state(delivery->output, &state->outputs[i].own);
	}
}

json_t *flow_describe(struct flow *flow)
{
	json_t *all = json_object();
	if (flow->input->ops->describe != NULL)
		json_object_set_new(all, "input", flow->input->ops->describe(flow->input));
	for (size_t i = 0; i < flow->delivery_count; i++) {
		struct output *output = flow->deliveries[i].output;
		if (output->ops->describe != NULL)
			json_object_set_new(all, flow->deliveries[i].settings->section,
					    output->ops->describe(output));
	}
	return all;
}

void flow_review(struct flow *flow)
{
	bool stalled =
		!flow->drain.read_all && !has_room(flow) && clock_now() - flow->read_at >= STALL_NS;
	if (flow->input->ops->review != NULL)
		flow->input->ops->review(flow->input, stalled);
	sequence_review(flow->sequence, false);
	for (size_t i = 0; i < flow->delivery_count; i++)
		delivery_review(&flow->deliveries[i]);
}

static void halt(struct flow *flow)
{
	flow->ended = true;
	if (flow->pump != NULL) {
		uv_prepare_stop(flow->pump);
		uv_idle_stop(flow->keep_awake);
	}
	if (flow->drain_timer != NULL)
		uv_timer_stop(flow->drain_timer);
}

static void hand_over_last_image(struct flow *flow)
{
	if (!flow->drain.read_all || flow->engine_saves > 0)
		flow->config.saved(flow->config.context, NULL);
	else if (flow->held_image.image != NULL)
		flow->config.saved(flow->config.context, held_image_take(&flow->held_image));
}

void flow_fail(struct flow *flow, int rc, const struct error *error)
{
	if (flow->ended)
		return;
	halt(flow);
	sequence_review(flow->sequence, true);
	if (flow->config.saved != NULL)
		hand_over_last_image(flow);
	flow->config.ended(flow->config.context, rc, error);
}

void flow_drain(struct flow *flow, uint64_t timeout)
{
	if (flow->drain_timer != NULL) {
		drain_hurry(&flow->drain);
		return;
	}
	struct drain_view view = view_of(flow);
	drain_begin(&flow->drain, &view, timeout);
	engine_hurry(flow->config.engine);
	flow->drain_timer = handle_timer(flow->config.loop, flow);
	uv_timer_start(flow->drain_timer, on_drain_tick, 0, DRAIN_TICK_MS);
}

void flow_save(struct flow *flow)
{
	if (flow->drain_timer == NULL && !flow->ended)
		submit_event(flow, EVENT_SAVE);
}

uint64_t flow_records_taken(const struct flow *flow, size_t output)
{
	return flow->deliveries[output].counters.records;
}

bool flow_has_passed_on(struct flow *flow, size_t output, uint64_t records)
{
	return delivery_has_passed_on(&flow->deliveries[output], records);
}

void flow_close(struct flow *flow)
{
	if (flow == NULL)
		return;
	halt(flow);
	for (; flow->delivery_count > 0; flow->delivery_count--) {
		struct output *output = flow->deliveries[flow->delivery_count - 1].output;
		output->ops->destroy(output);
	}
	if (flow->input != NULL && flow->input->ops->close != NULL)
		flow->input->ops->close(flow->input);
}

void flow_destroy(struct flow *flow)
{
	if (flow == NULL)
		return;
	if (flow->input != NULL) {
		while (flow->first != NULL)
			settle_first(flow);
		flow->input->ops->destroy(flow->input);
	}
	held_image_replace(&flow->held_image, NULL);
	handle_close(flow->pump);
	handle_close(flow->keep_awake);
	handle_close(flow->ticker);
	handle_close(flow->drain_timer);
	sequence_destroy(flow->sequence);
	buffer_pool_destroy(flow->results.buffers);
	free(flow);
}
