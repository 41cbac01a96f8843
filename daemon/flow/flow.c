#include "flow/flow.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/memory.h"
#include "base/text.h"
#include "flow/drain.h"

/* Bytes alone would admit millions of tiny messages, each holding on to a receive buffer. */
#define MAX_HELD_CHUNKS 8192
/* For each turn of the loop, so that signals, timers and the other direction get theirs. */
#define BURST 256
#define STALL_NS (400 * NS_PER_MS)

struct flow {
	struct flow_config config;
	size_t sources; /* The input, and each tap. */
	struct buffer_pool *buffers;
	struct input *input;
	struct delivery deliveries[SETTINGS_MAX_OUTPUTS];
	size_t delivery_count;
	bool keeps_input;    /* An output takes the input's records. */
	bool copies_results; /* An output needs them even if the input gives them a place. */

	/* The chunks that are held, in order. The last few are still in the engine. */
	struct chunk *first, *last;
	size_t held_chunks, held_bytes, engine_chunks, engine_records;
	struct input_counters counters;
	uint64_t read_at, busy_ns;
	struct log_limit reject_logs[REJECT_REASON_COUNT];

	uv_prepare_t *pump;
	uv_idle_t *keep_awake;
	uv_timer_t *drain_timer; /* NULL until a drain begins. */
	struct drain drain;
	bool ended;
};

static const struct transform *transform_of(const struct flow *flow)
{
	return engine_transform(flow->config.engine);
}

static void charge(struct flow *flow, struct chunk *chunk)
{
	flow->held_bytes -= chunk->charge;
	chunk->charge = chunk->footprint;
	for (size_t source = 0; source < flow->sources; source++) {
		if (chunk->payloads[source].buffer != NULL)
			chunk->charge += chunk->payloads[source].buffer->footprint;
	}
	flow->held_bytes += chunk->charge;
}

static void drop_payload(struct chunk *chunk, enum output_source source)
{
	buffer_put(chunk->payloads[source].buffer);
	chunk->payloads[source].buffer = NULL;
	chunk->payloads[source].records = 0;
}

static void settle_first(struct flow *flow)
{
	struct chunk *chunk = flow->first;
	flow->first = chunk->next;
	flow->held_chunks--;
	flow->held_bytes -= chunk->charge;
	for (size_t source = 0; source < flow->sources; source++)
		buffer_put(chunk->payloads[source].buffer);
	free(chunk->rejection);
	flow->input->ops->settle(flow->input, chunk);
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
	if (!flow->keeps_input || chunk->job.count == 0)
		drop_payload(chunk, SOURCE_INPUT);
	for (size_t source = SOURCE_RESULTS; source < flow->sources; source++)
		drop_payload(chunk, source);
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
		"%s (%zu records)", job_describe_fault(job, transform_of(flow)).text, job->count);
}

static void size_results(struct flow *flow, struct chunk *chunk)
{
	for (size_t tap = 0; tap < flow->sources - SOURCE_RESULTS; tap++) {
		const struct stream *stream = transform_tap(transform_of(flow), tap);
		const struct job_results *results = &chunk->job.results[tap];
		struct payload *payload = &chunk->payloads[SOURCE_RESULTS + tap];
		struct buffer *buffer = payload->buffer;
		bool elsewhere = results->data != buffer->data;
		payload->records = results->count;
		payload->filtered = results->filtered;
		buffer->size =
			!elsewhere || flow->copies_results ? results->count * stream->size : 0;
		if (elsewhere)
			memcpy(buffer->data, results->data, buffer->size);
		/* What a filter has left out must not count against an output. */
		if (stream->ratio == 0)
			payload->buffer = buffer_fit(buffer);
	}
}

static void on_transformed(void *context, struct job *job)
{
	struct flow *flow = context;
	struct chunk *chunk = CONTAINER_OF(job, struct chunk, job);
	if (flow->ended)
		return;
	flow->engine_chunks--;
	flow->engine_records -= job->count;
	if (job->fault != 0)
		reject_for_fault(flow, chunk);
	if (chunk->rejection != NULL)
		set_aside(flow, chunk);
	else if (!chunk->is_notice)
		size_results(flow, chunk);
	flow->input->ops->transformed(flow->input, chunk);
	if (flow->ended)
		return;
	if (job->fault != 0)
		count_rejection(flow, chunk);
	charge(flow, chunk);
	for (size_t i = 0; i < flow->delivery_count; i++)
		delivery_add(&flow->deliveries[i], chunk);
	chunk->outputs_due--;
}

static void make_room_for_results(struct flow *flow, struct chunk *chunk, size_t tap)
{
	const struct transform *transform = transform_of(flow);
	struct job *job = &chunk->job;
	void **place = &job->results[tap].data;
	/* A transform may multiply the size of its input, but not without end. */
	size_t limit = MAX(GIB, 8 * flow->config.settings->input.max_message);
	size_t size = *place == NULL || flow->copies_results
			      ? transform_most_results(transform, tap, job->count) *
					transform_tap(transform, tap)->size
			      : 0;
	struct buffer *buffer = size <= limit ? buffer_get(flow->buffers, size) : NULL;
	if (size > limit) {
		chunk_reject(chunk, REJECT_TOO_LARGE,
			     memory_printf("a payload of %zu bytes (%zu-byte records) would give "
					   "over %s of results",
					   job->count * transform->in_size, transform->in_size,
					   text_size(limit).text));
	} else if (buffer == NULL) {
		chunk_reject(chunk, REJECT_OUT_OF_MEMORY,
			     memory_printf("no memory for %zu bytes of results", size));
	} else {
		chunk->payloads[SOURCE_RESULTS + tap].buffer = buffer;
		*place = *place != NULL ? *place : buffer->data;
	}
}

static void admit(struct flow *flow, struct chunk *chunk)
{
	for (size_t source = SOURCE_RESULTS + 1; source < flow->sources; source++) {
		chunk->job.results[source - SOURCE_RESULTS].data = NULL;
		chunk->payloads[source] = chunk->payloads[SOURCE_RESULTS];
		if (chunk->payloads[source].buffer != NULL)
			buffer_hold(chunk->payloads[source].buffer);
	}
	if (chunk->rejection == NULL && flow->keeps_input &&
	    !flow->input->ops->keep(flow->input, chunk))
		chunk_reject(chunk, REJECT_OUT_OF_MEMORY,
			     memory_strdup("no memory for a copy of the records"));
	for (size_t source = SOURCE_RESULTS; source < flow->sources; source++) {
		if (chunk->rejection == NULL && !chunk->is_notice)
			make_room_for_results(flow, chunk, source - SOURCE_RESULTS);
	}
	if (chunk->rejection != NULL)
		count_rejection(flow, chunk);

	chunk->next = NULL;
	chunk->read_at = flow->read_at;
	chunk->charge = 0;
	chunk->outputs_due = 1; /* For the engine. */
	*(flow->first != NULL ? &flow->last->next : &flow->first) = chunk;
	flow->last = chunk;
	flow->held_chunks++;
	charge(flow, chunk);

	flow->counters.messages++;
	flow->counters.records += chunk->job.count;
	flow->engine_chunks++;
	flow->engine_records += chunk->job.count;
	engine_submit(flow->config.engine, &chunk->job, on_transformed, flow);
}

static bool has_room(const struct flow *flow)
{
	return !flow->drain.read_all && !flow->ended && flow->held_chunks < MAX_HELD_CHUNKS &&
	       flow->held_bytes < flow->config.settings->engine.buffer;
}

static bool read_burst(struct flow *flow, uint64_t now)
{
	size_t count = 0;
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

static bool passes_through(const struct plan *plan, enum output_source source, size_t group)
{
	size_t stream = source == SOURCE_INPUT ? PLAN_INPUT : plan->taps[source - SOURCE_RESULTS];
	while (stream != PLAN_INPUT && plan->streams[stream].producer != group)
		stream = plan->groups[plan->streams[stream].producer].source;
	return stream != PLAN_INPUT;
}

static void drop_incomplete_groups(struct flow *flow)
{
	const struct plan *plan = &transform_of(flow)->plan;
	for (size_t group = 0; group < plan->group_count; group++) {
		size_t records = engine_incomplete_records(flow->config.engine, group);
		if (records == 0)
			continue;
		log_warning("dropped %zu records: the input ended before they made a whole one for "
			    "step %s",
			    records, plan->groups[group].steps[0]->name);
		for (size_t i = 0; i < flow->delivery_count; i++) {
			struct delivery *delivery = &flow->deliveries[i];
			if (passes_through(plan, delivery->settings->from, group))
				delivery->counters.dropped[DROP_INCOMPLETE_GROUP] += records;
		}
	}
}

static void on_drain_tick(uv_timer_t *timer)
{
	struct flow *flow = timer->data;
	struct drain_view view = view_of(flow);
	enum progress progress = drain_step(&flow->drain, &view);
	if (progress == PROGRESS_WAITING)
		return;
	drop_incomplete_groups(flow);
	flow_fail(flow, progress == PROGRESS_LOST ? -EIO : 0,
		  &(struct error){"exiting with records undelivered"});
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
	flow->buffers = buffer_pool_create();
	return flow;
}

const struct flow_config *flow_config(const struct flow *flow)
{
	return &flow->config;
}

struct buffer_pool *flow_buffers(const struct flow *flow)
{
	return flow->buffers;
}

void flow_add_output(struct flow *flow, struct output *output,
		     const struct output_settings *settings)
{
	REQUIRE(flow->input == NULL && flow->delivery_count < SETTINGS_MAX_OUTPUTS);
	flow->deliveries[flow->delivery_count++] =
		(struct delivery){.output = output, .settings = settings};
	flow->keeps_input |= settings->from == SOURCE_INPUT;
	flow->copies_results |= settings->from == SOURCE_RESULTS && !output->takes_references;
}

void flow_start(struct flow *flow, struct input *input)
{
	flow->input = input;
	flow->keep_awake = handle_idle(flow->config.loop, flow);
	flow->pump = handle_prepare(flow->config.loop, on_pump, flow);
}

void flow_state(struct flow *flow, struct flow_state *state)
{
	*state = (struct flow_state){
		.counters = flow->counters,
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

void flow_fail(struct flow *flow, int rc, const struct error *error)
{
	if (flow->ended)
		return;
	halt(flow);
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
	handle_close(flow->pump);
	handle_close(flow->keep_awake);
	handle_close(flow->drain_timer);
	buffer_pool_destroy(flow->buffers);
	free(flow);
}
