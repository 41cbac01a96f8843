#include "service/pipeline.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "service/delivery.h"
#include "service/landing.h"
#include "service/rejects.h"
#include "service/request.h"
#include "service/streak.h"

/* Bytes alone would admit millions of tiny messages, each holding on to a receive buffer. */
#define MAX_HELD_MESSAGES 8192
/* For each turn of the loop, so that signals, timers and the other direction get theirs. */
#define BURST 256
/* Shared memory is not ours, but has to count for something, or one client could queue hours of
 * work ahead of the others. */
#define SHARED_DISCOUNT 16
#define DANGEROUS_QUEUE_BYTES GIB
/* As long as keepalive takes over an idle connection. */
#define DEAD_HOST_NS (60 * NS_PER_S)
/* The end of a connection shows only once its backlog has been read. */
#define STALL_NS (400 * NS_PER_MS)
#define AFTER_STALL_NS (5 * NS_PER_S)

struct pipeline {
	uv_loop_t *loop;
	const struct settings *settings;
	struct engine *engine;
	struct network network;
	struct buffer_pool *buffers;
	struct admission admission;
	struct streak streak;
	struct delivery_queue delivery;
	struct rejects *rejects; /* Or NULL. */
	uv_prepare_t *pump;
	uv_idle_t *keep_awake;
	bool reading;

	struct request *requests; /* All that can be held. */
	size_t requests_used;
	STAILQ_HEAD(, request) spares;

	struct pipeline_state state;
	struct log_limit reject_logs[REJECT_REASON_COUNT], leave_log;
	uint64_t stalled_at; /* When the input was last seen to stand still for lack of room. */
	size_t largest_in, largest_out; /* Messages, in bytes. */
	bool warned_in, warned_out;
};

static void charge(struct pipeline *pipeline, struct request *request)
{
	pipeline->state.held_bytes -= request->footprint;
	request->footprint = message_footprint(&request->message) +
			     (request->in.size + request->out.size) / SHARED_DISCOUNT;
	pipeline->state.held_bytes += request->footprint;
}

static void release(void *context, struct request *request, size_t records)
{
	struct pipeline *pipeline = context;
	pipeline->state.held_messages--;
	pipeline->state.held_records -= records;
	pipeline->state.held_bytes -= request->footprint;
	request->footprint = 0;
	request_clear(request);
	STAILQ_INSERT_HEAD(&pipeline->spares, request, link);
}

static void reject(struct pipeline *pipeline, struct request *request, enum reject_reason reason,
		   const char *cause)
{
	struct message *message = &request->message;
	pipeline->state.counters.rejected[reason]++;
	log_limited(&pipeline->reject_logs[reason], "rejected a message: %s", cause);
	if (pipeline->rejects != NULL && message->payload != MESSAGE_NO_FRAME &&
	    zmq_msg_size(&message->frames[message->payload]) > 0)
		rejects_keep(pipeline->rejects, &message->frames[message->payload],
			     counters_reject_name(reason));
	request_reject(request, pipeline->buffers, cause);
}

static void reject_for_fault(struct pipeline *pipeline, struct request *request)
{
	const struct job *job = &request->job;
	enum reject_reason reason = REJECT_TRANSFORM_FAULT;
	enum drop_reason drop = DROP_TRANSFORM_FAULT;
	if (job->fault == GUARD_TIMEOUT) {
		reason = REJECT_TRANSFORM_TIMEOUT;
		drop = DROP_TRANSFORM_TIMEOUT;
	} else if (job->fault == JOB_GPU_FAULT) {
		reason = REJECT_GPU_FAULT;
		drop = DROP_GPU_FAULT;
	}
	pipeline->state.counters.dropped[drop] += job->count;
	pipeline->state.held_records -= job->count;
	char *cause = memory_printf("the transform %s (%zu records)",
				    job_describe_fault(job->fault), job->count);
	reject(pipeline, request, reason, cause);
	free(cause);
}

static void on_job_done(void *context, struct job *job)
{
	struct pipeline *pipeline = context;
	struct request *request = CONTAINER_OF(job, struct request, job);
	if (job->fault != 0) {
		reject_for_fault(pipeline, request);
	} else if (request->rejection == NULL) {
		admission_settle(&pipeline->admission, request);
		pipeline->state.counters.records_filtered += job->count - job->kept;
		pipeline->state.held_records -= job->count - job->kept;
	}

	struct request *last = pipeline->delivery.last;
	if (pipeline->settings->outputs[0].coalesce && last != NULL &&
	    request_merge(last, request, pipeline->buffers)) {
		release(pipeline, request, 0);
		charge(pipeline, last);
		return;
	}
	charge(pipeline, request);
	pipeline->largest_out = MAX(pipeline->largest_out, request->footprint);
	delivery_add(&pipeline->delivery, request);
}

static void admit(struct pipeline *pipeline, struct request *request)
{
	struct pipeline_state *state = &pipeline->state;
	pipeline->largest_in = MAX(pipeline->largest_in, message_footprint(&request->message));
	bool in_streak = streak_note(&pipeline->streak, &request->message, request->admitted_at);
	enum reject_reason reason;
	struct error error;
	if (admission_prepare(&pipeline->admission, request, &reason, &error) != 0)
		reject(pipeline, request, reason, error.text);
	state->counters.messages_in++;
	state->counters.records_in += request->job.count;
	state->held_messages++;
	state->held_records += request->job.count;
	charge(pipeline, request);
	request->job.in_streak = in_streak;
	engine_submit(pipeline->engine, &request->job);
}

static bool has_room(const struct pipeline *pipeline)
{
	return pipeline->reading && pipeline->state.held_messages < MAX_HELD_MESSAGES &&
	       pipeline->state.held_bytes < pipeline->settings->engine.buffer;
}

static size_t read_burst(struct pipeline *pipeline, uint64_t now)
{
	size_t count = 0;
	for (; count < BURST && has_room(pipeline); count++) {
		if (STAILQ_EMPTY(&pipeline->spares)) {
			struct request *fresh = &pipeline->requests[pipeline->requests_used++];
			STAILQ_INSERT_HEAD(&pipeline->spares, fresh, link);
		}
		struct request *request = STAILQ_FIRST(&pipeline->spares);
		if (!message_receive(&request->message, &pipeline->network.input,
				     &pipeline->settings->input))
			break;
		STAILQ_REMOVE_HEAD(&pipeline->spares, link);
		request->admitted_at = pipeline->state.last_input_at = now;
		admit(pipeline, request);
	}
	return count;
}

static void stay_awake(uv_idle_t *idle UNUSED)
{
}

/* Runs just before the loop would sleep; every other handle only wakes it. */
static void on_pump(uv_prepare_t *pump)
{
	struct pipeline *pipeline = pump->data;
	uint64_t start = clock_now();
	buffer_pool_collect(pipeline->buffers, false);
	size_t count = read_burst(pipeline, start);
	if (count > 0 && has_room(pipeline))
		engine_flush(pipeline->engine);
	else if (count > 0)
		engine_flush_now(pipeline->engine);
	bool worked = delivery_send(&pipeline->delivery, BURST, start) || count > 0;

	bool more = delivery_ready(&pipeline->delivery);
	more |= (channel_events(&pipeline->network.input) & ZMQ_POLLIN) && has_room(pipeline);
	if (more)
		uv_idle_start(pipeline->keep_awake, stay_awake);
	else
		uv_idle_stop(pipeline->keep_awake);
	if (worked)
		pipeline->state.counters.loop_busy_ns += clock_now() - start;
}

static void pin_landing_area(struct pipeline *pipeline)
{
	const struct input_settings *input = &pipeline->settings->input;
	if (!engine_stats(pipeline->engine)->on_gpu)
		return;
	/* A publisher drops what we are slow to take, so a sub input never waits for room. */
	struct landing area = landing_open((void (*)(void))zmq_msg_init_size, input->pinned_buffer,
					   input->socket.kind != SOCKET_SUB);
	struct error error;
	if (area.memory == NULL)
		return;
	if (engine_pin(pipeline->engine, area.memory, area.size, &error) != 0) {
		log_warning("input.pinned_buffer is not used: %s", error.text);
		landing_close();
		return;
	}
	pipeline->admission.landing = area.memory;
	pipeline->state.landing_bytes = area.size;
}

int pipeline_create(uv_loop_t *loop, const struct settings *settings, struct transform *transform,
		    struct pipeline **created, struct error *error)
{
	struct pipeline *pipeline = memory_alloc(1, sizeof(*pipeline));
	pipeline->loop = loop;
	pipeline->settings = settings;
	pipeline->buffers = buffer_pool_create(loop);
	pipeline->requests = memory_alloc(MAX_HELD_MESSAGES, sizeof(*pipeline->requests));
	STAILQ_INIT(&pipeline->spares);
	const struct engine_config config = {
		.loop = loop,
		.settings = settings,
		.job_params = admission_takes_params(&settings->input),
		.job_done = on_job_done,
		.context = pipeline,
	};
	int rc = engine_create(&config, transform, &pipeline->engine, error);
	if (rc == 0)
		rc = admission_check_settings(&settings->input, transform, error);
	if (rc == 0) {
		pipeline->admission = (struct admission){
			.engine = pipeline->engine,
			.buffers = pipeline->buffers,
			.regions = regions_create(loop, pipeline->engine, &settings->shared_memory),
		};
		admission_init(&pipeline->admission, settings);
		pin_landing_area(pipeline);
	}
	if (rc == 0 && settings->rejects_directory.value != NULL)
		rc = rejects_create(loop, settings, &pipeline->rejects, error);
	if (rc == 0)
		*created = pipeline;
	else
		pipeline_destroy(pipeline);
	return rc;
}

static void on_producer_left(void *context, bool broken)
{
	struct pipeline *pipeline = context;
	bool stalled =
		pipeline->stalled_at > 0 && clock_now() - pipeline->stalled_at < AFTER_STALL_NS;
	if (broken || stalled)
		log_limited(
			&pipeline->leave_log,
			"a producer %s, and its last messages may be lost; if it has ZeroMQ "
			"heartbeats, set its ZMQ_HEARTBEAT_TIMEOUT to 0, or set input.heartbeat",
			stalled ? "left while the input was backed up" : "was cut off");
}

int pipeline_open(struct pipeline *pipeline, struct error *error)
{
	int rc = network_init(&pipeline->network, pipeline->loop, pipeline->settings,
			      &pipeline->admission.announcements, error);
	if (rc != 0)
		return rc;
	pipeline->delivery = (struct delivery_queue){
		.buffers = pipeline->buffers,
		.counters = &pipeline->state.counters,
		.release = release,
		.context = pipeline,
	};
	delivery_init(&pipeline->delivery, pipeline->loop, &pipeline->network, pipeline->settings);
	if (pipeline->network.results != &pipeline->network.input)
		peers_on_leave(pipeline->network.input.peers, on_producer_left, pipeline);
	pipeline->reading = true;
	pipeline->keep_awake = handle_idle(pipeline->loop, pipeline);
	pipeline->pump = handle_prepare(pipeline->loop, on_pump, pipeline);
	return 0;
}

void pipeline_stop_reading(struct pipeline *pipeline)
{
	pipeline->reading = false;
	if (pipeline->network.results != &pipeline->network.input)
		channel_close(&pipeline->network.input);
}

bool pipeline_end(struct pipeline *pipeline)
{
	return pipeline->state.held_messages == 0 && delivery_end(&pipeline->delivery);
}

void pipeline_close(struct pipeline *pipeline)
{
	handle_close(pipeline->pump);
	handle_close(pipeline->keep_awake);
	pipeline->pump = NULL;
	pipeline->keep_awake = NULL;
	network_close(&pipeline->network);
}

void pipeline_flush_rejects(struct pipeline *pipeline)
{
	rejects_flush(pipeline->rejects);
}

void pipeline_destroy(struct pipeline *pipeline)
{
	if (pipeline == NULL)
		return;
	pipeline_close(pipeline);
	engine_stop(pipeline->engine);
	for (size_t i = 0; i < pipeline->requests_used; i++) {
		request_clear(&pipeline->requests[i]);
		message_finish(&pipeline->requests[i].message);
	}
	free(pipeline->requests);
	if (pipeline->admission.landing != NULL)
		engine_unpin(pipeline->engine, pipeline->admission.landing);
	regions_destroy(pipeline->admission.regions);
	admission_finish(&pipeline->admission);
	engine_destroy(pipeline->engine);
	delivery_finish(&pipeline->delivery);
	network_finish(&pipeline->network);
	buffer_pool_destroy(pipeline->buffers);
	rejects_destroy(pipeline->rejects);
	free(pipeline);
}

struct engine *pipeline_engine(struct pipeline *pipeline)
{
	return pipeline->engine;
}

struct admission *pipeline_admission(struct pipeline *pipeline)
{
	return &pipeline->admission;
}

struct network *pipeline_network(struct pipeline *pipeline)
{
	return &pipeline->network;
}

struct pipeline_state pipeline_state(struct pipeline *pipeline)
{
	const struct network *network = &pipeline->network;
	delivery_count_wait(&pipeline->delivery, clock_now());
	struct pipeline_state state = pipeline->state;
	state.unsent = buffer_pool_collect(pipeline->buffers, false);
	state.shared_memory = regions_totals(pipeline->admission.regions);
	state.awaiting = pipeline->delivery.awaiting;
	state.producers = peers_counts(network->input.peers)->connected;
	state.consumers = peers_counts(network->results->peers)->connected;
	state.refused_peers = peers_counts(network->input.peers)->refused;
	state.dropped_peers = peers_counts(network->input.peers)->dropped;
	if (network->results != &network->input) {
		state.refused_peers += peers_counts(network->output.peers)->refused;
		state.dropped_peers += peers_counts(network->output.peers)->dropped;
	}
	return state;
}

/* ZeroMQ's queues count messages, so what they can hold is known only once sizes are. */
static bool warn_of_queue(const struct channel *channel, int queue, size_t message_bytes)
{
	size_t peers = MAX(peers_counts(channel->peers)->connected, 1);
	size_t worst = peers * (size_t)queue * message_bytes;
	if (worst <= DANGEROUS_QUEUE_BYTES)
		return false;
	log_warning(
		"with messages of %s and %zu peer%s, %s.queue = %d lets ZeroMQ hold %s when the "
		"stream backs up; lower it",
		text_size(message_bytes).text, peers, peers == 1 ? "" : "s", channel->side, queue,
		text_size(worst).text);
	return true;
}

void pipeline_review(struct pipeline *pipeline)
{
	const struct settings *settings = pipeline->settings;
	uint64_t now = clock_now();
	if (pipeline->reading && !has_room(pipeline) &&
	    now - pipeline->state.last_input_at >= STALL_NS)
		pipeline->stalled_at = now;
	peers_drop_dead(pipeline->network.input.peers, DEAD_HOST_NS);
	peers_drop_dead(pipeline->network.results->peers, DEAD_HOST_NS);
	delivery_review(&pipeline->delivery);
	if (!pipeline->warned_in)
		pipeline->warned_in =
			warn_of_queue(&pipeline->network.input, settings->input.socket.queue,
				      pipeline->largest_in);
	if (!pipeline->warned_out && settings->outputs[0].when_full == WHEN_FULL_DROP)
		pipeline->warned_out =
			warn_of_queue(&pipeline->network.output, settings->outputs[0].socket.queue,
				      pipeline->largest_out);
}
