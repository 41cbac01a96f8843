/* The pub and push outputs: when a message waits, and when it is dropped. */
#include <stdlib.h>

#include "base/cores.h"
#include "base/handle.h"
#include "base/log.h"
#include "base/memory.h"
#include "flow/framer.h"
#include "io/zmq/outlet.h"
#include "io/zmq/sequencer.h"
#include "io/zmq/subscriptions.h"
#include "io/zmq/transport.h"
#include "io/zmq/zmq_util.h"

#define MAX_AUTO_THREADS 4 /* More stopped adding throughput. */
/* For a new subscriber's other topics to arrive, or a departing one's to be cancelled. */
#define SETTLE_MS 50

struct socket_output {
	struct outlet outlet;
	struct channel channel;
	struct buffer_pool *buffers;
	const struct output_settings *settings;
	struct parcel_form form;
	struct framer framer;
	uint64_t position; /* Records so far. */
	bool pub, blocks;

	size_t wanted_consumers;
	bool had_consumers, was_full;
	struct subscriptions subscriptions;
	uv_timer_t *settling;
	bool in_run; /* The last message was sent, and this one follows at once. */
	/* subscriptions.added when the waiting message met a departing subscriber, or 0. */
	uint64_t in_doubt_since;
	size_t joined_chunks; /* In the last message that was tried. */

	struct sequencer *sequencer; /* Or NULL. */

	bool in_turn;
	size_t unsent_before; /* Records, at the start of this turn of the loop. */
	uint64_t stranded, stranded_noted;
	size_t largest_message;
	struct log_limit leave_log;
};

static struct socket_output *output_of(struct output *self)
{
	return CONTAINER_OF(self, struct socket_output, outlet.output);
}

static size_t connected(const struct socket_output *output)
{
	return peers_counts(output->channel.peers)->connected;
}

static bool has_consumers(const struct socket_output *output)
{
	if (output->wanted_consumers > 1 &&
	    peers_served(output->channel.peers) < output->wanted_consumers)
		return false;
	return output->pub ? output->subscriptions.prefixes.count > 0 : connected(output) > 0;
}

static void on_settled(uv_timer_t *timer UNUSED)
{
}

static void look_at_consumers(struct socket_output *output)
{
	if (output->pub)
		subscriptions_read(&output->subscriptions, &output->channel);
	bool has = has_consumers(output);
	if (has && !output->had_consumers && output->blocks)
		uv_timer_start(output->settling, on_settled, SETTLE_MS, 0);
	output->had_consumers = has;
}

/* A push socket that needs one consumer tells by itself when there is none. */
static bool awaits_consumers(const struct socket_output *output)
{
	return (output->pub || output->wanted_consumers > 1) &&
	       (!output->had_consumers || uv_is_active((uv_handle_t *)output->settling));
}

static bool is_full(struct socket_output *output)
{
	size_t limit = output->settings->buffer;
	return loans_unsent(output->outlet.loans).bytes >= limit &&
	       loans_collect(output->outlet.loans, true).bytes >= limit;
}

static bool is_wanted(const struct socket_output *output, const struct parcel *parcel,
		      uint64_t since)
{
	struct topic topic = parcel_topic(parcel);
	if (parcel->extra.bytes != NULL && parcel->extra.index == parcel->first)
		topic = (struct topic){parcel->extra.bytes, parcel->extra.size};
	return subscriptions_match(&output->subscriptions, topic.bytes, topic.size, since);
}

/* A send seems to have reached nobody also if one subscriber refused it and the I/O threads had
 * already finished with it for the others. Sending it again would give those a duplicate, so that
 * is done only when every subscription that matches is newer than the attempt. */
static enum outcome publish(struct socket_output *output, const struct parcel *parcel)
{
	uint64_t since = output->in_doubt_since;
	output->in_doubt_since = 0;
	if (since > 0 && is_wanted(output, parcel, since) && connected(output) > 0)
		return OUTCOME_SENT;
	do {
		since = output->subscriptions.added;
		if (outlet_send(&output->outlet, parcel, NULL))
			return OUTCOME_SENT;
		look_at_consumers(output);
		if (output->subscriptions.prefixes.count == 0)
			return output->blocks ? OUTCOME_AWAITS_CONSUMER : OUTCOME_NO_CONSUMER;
		if (!is_wanted(output, parcel, output->subscriptions.added))
			return OUTCOME_UNWANTED;
	} while (!is_wanted(output, parcel, since));
	if (!output->blocks)
		return OUTCOME_CONSUMER_FULL;

	/* With no high-water mark, only a departing subscriber refuses. If the subscription
	 * outlasts it, another had it too, and has the message. */
	output->in_doubt_since = since;
	uv_timer_start(output->settling, on_settled, SETTLE_MS, 0);
	return OUTCOME_AWAITS_CONSUMER;
}

static enum outcome push(struct socket_output *output, const struct parcel *parcel)
{
	do {
		if (outlet_send(&output->outlet, parcel, NULL))
			return OUTCOME_SENT;
	} while (channel_events(&output->channel) & ZMQ_POLLOUT);
	if (output->blocks)
		return connected(output) > 0 ? OUTCOME_AWAITS_ROOM : OUTCOME_AWAITS_CONSUMER;
	return connected(output) > 0 ? OUTCOME_CONSUMER_FULL : OUTCOME_NO_CONSUMER;
}

/* A loan moves several cache lines between threads, which for a tiny message is most of its cost.
 * So a run of them goes as copies and the last vouches for all, provided that it cannot be dropped
 * and will join every queue that they joined. A copy that reaches no subscriber goes unnoticed, so
 * on pub the first of a run is a loan too. */
static bool send_as_copy(struct socket_output *output, const struct parcel *parcel)
{
	if (!output->blocks || output->in_doubt_since > 0 || (output->pub && !output->in_run))
		return false;
	bool same_queues = output->pub
				   ? subscriptions_match(&output->subscriptions, "", 0, UINT64_MAX)
				   : connected(output) == 1;
	return same_queues && outlet_send_copy(&output->outlet, parcel);
}

static enum outcome deliver(struct socket_output *output, const struct parcel *parcel,
			    bool followed)
{
	if (output->blocks && awaits_consumers(output))
		return OUTCOME_AWAITS_CONSUMER;
	if (output->blocks && is_full(output)) {
		output->was_full = true;
		return OUTCOME_AWAITS_ROOM;
	}
	/* The room may come of the last consumer's leaving, whose queue takes messages for a moment
	 * after that. */
	if (output->was_full) {
		peers_catch_up(output->channel.peers);
		if (connected(output) == 0)
			return OUTCOME_AWAITS_CONSUMER;
		output->was_full = false;
	}
	if (followed && send_as_copy(output, parcel))
		return OUTCOME_SENT;
	if (!output->blocks)
		output->largest_message = MAX(output->largest_message, parcel_footprint(parcel));
	return output->pub ? publish(output, parcel) : push(output, parcel);
}

/* Any call on the socket can make libzmq discard a departed consumer's queue, after which it looks
 * sent. So a departure during a turn is charged with what was unsent before it. */
static void begin_turn(struct socket_output *output)
{
	if (!output->in_turn)
		output->unsent_before = loans_collect(output->outlet.loans, false).records;
	output->in_turn = true;
}

static struct buffer *frame_parcel(struct socket_output *output, const struct chunk *chunk,
				   struct parcel *parcel)
{
	parcel->buffer = framer_wrap(&output->framer, chunk, parcel->buffer->data, parcel->size,
				     output->position);
	REQUIRE(parcel->buffer != NULL);
	parcel->size = parcel->buffer->size;
	return parcel->buffer;
}

static enum outcome output_write(struct output *self, const struct chunk *chunk, size_t *count)
{
	struct socket_output *output = output_of(self);
	struct parcel parcel = parcel_make(&output->form, chunk);
	size_t offered = *count;
	*count = 1;
	if (parcel.envelope->for_sender)
		return OUTCOME_IGNORED;
	begin_turn(output);
	bool frames = output->settings->framing != FRAMING_RECORDS && !chunk->is_notice;
	if (output->settings->coalesce && (chunk->tags == NULL || !frames)) {
		size_t most = output->in_doubt_since > 0 ? output->joined_chunks : offered;
		*count = output->joined_chunks =
			parcel_join(&parcel, &output->form, chunk, most, output->buffers);
	}
	struct buffer *joined = *count > 1 ? parcel.buffer : NULL;
	struct buffer *framed = frames ? frame_parcel(output, chunk, &parcel) : NULL;

	enum outcome outcome;
	if (output->sequencer == NULL) {
		/* The last of a run has to be a loan. */
		bool followed = offered > 1 && *count == 1 &&
				chunk->next->payloads[output->settings->from].buffer != NULL &&
				!chunk->next->is_notice;
		outcome = deliver(output, &parcel, followed);
		output->in_run = outcome == OUTCOME_SENT && followed;
	} else {
		sequencer_number(output->sequencer, &parcel);
		outcome = deliver(output, &parcel, false);
		if (!outcome_waits(outcome))
			sequencer_advance(output->sequencer, parcel.records);
	}
	output->position += outcome_waits(outcome) ? 0 : parcel.records;
	buffer_put(joined);
	buffer_put(framed);
	return outcome;
}

/* Nothing goes out, but records that were accepted leave a gap in the sequence. */
static void output_skip(struct output *self, const struct chunk *chunk)
{
	struct socket_output *output = output_of(self);
	if (output->sequencer == NULL || chunk->job.count == 0)
		return;
	struct parcel parcel = parcel_make(&output->form, chunk);
	sequencer_number(output->sequencer, &parcel);
	sequencer_advance(output->sequencer, chunk->job.count);
}

/* libzmq does not say whose queue a buffer is in, so with several consumers this is too many. */
static void on_consumer_left(void *context, bool broken)
{
	static const char advice[] = "if it has ZeroMQ heartbeats, set its ZMQ_HEARTBEAT_IVL to 0";
	struct socket_output *output = context;
	const char *label = output->outlet.label.text;
	size_t records =
		MAX(loans_collect(output->outlet.loans, false).records, output->unsent_before);
	output->stranded += records;
	if (records > 0)
		log_limited(
			&output->leave_log,
			"%sa consumer left with %zu records in ZeroMQ's queues; its share of them "
			"is lost; %s",
			label, records, advice);
	else if (broken)
		log_limited(&output->leave_log,
			    "%sa consumer left without reading its last results; %s", label,
			    advice);
}

/* A connection does not show what ZeroMQ had yet to write to it. If that was the last consumer,
 * all that was queued was its own. */
static void note_stranded(struct socket_output *output)
{
	uint64_t records = output->stranded - output->stranded_noted;
	output->stranded_noted = output->stranded;
	if (records == 0 || !output->outlet.draining || connected(output) > 0)
		return;
	log_error("%sthe last consumer left during the drain with %zu records undelivered",
		  output->outlet.label.text, (size_t)records);
	output->outlet.lost = true;
}

static bool output_ready(struct output *self, bool waiting)
{
	struct socket_output *output = output_of(self);
	if (output->channel.socket == NULL)
		return false;
	begin_turn(output);
	look_at_consumers(output);
	int events = channel_events(&output->channel);
	/* ZMQ_POLLOUT is always set on a pub socket. */
	bool may_retry =
		waiting && (events & ZMQ_POLLOUT) && !awaits_consumers(output) && !is_full(output);
	if (output->unsent_before > 0)
		peers_catch_up(output->channel.peers);
	output->unsent_before = 0;
	output->in_turn = false;
	note_stranded(output);
	return may_retry;
}

/* Sends what marks the end of each numbered stream. False if it has to be called again. */
static bool end_streams(struct socket_output *output)
{
	struct parcel parcel;
	while (output->sequencer != NULL && has_consumers(output) &&
	       sequencer_make_end(output->sequencer, &parcel)) {
		parcel.buffer = buffer_get(output->buffers, 0);
		REQUIRE(parcel.buffer != NULL);
		enum outcome outcome = deliver(output, &parcel, false);
		buffer_put(parcel.buffer);
		if (outcome != OUTCOME_SENT && outcome != OUTCOME_UNWANTED)
			return false;
		sequencer_note_ended(output->sequencer);
	}
	return true;
}

static enum progress output_finish(struct output *self)
{
	struct socket_output *output = output_of(self);
	output->wanted_consumers = 1; /* Those that remain still hear of the end. */
	note_stranded(output);
	if (output->channel.socket != NULL && !end_streams(output))
		return PROGRESS_WAITING;
	return outlet_finish(self);
}

static void output_review(struct output *self)
{
	channel_review(&output_of(self)->channel, output_of(self)->largest_message);
}

static void output_state(struct output *self, struct output_state *state)
{
	struct socket_output *output = output_of(self);
	state->peers = *peers_counts(output->channel.peers);
	state->unsent = loans_collect(output->outlet.loans, false);
	state->records_stranded = output->stranded;
}

static json_t *output_describe(struct output *self)
{
	return json_incref(output_of(self)->channel.description);
}

static void output_destroy(struct output *self)
{
	struct socket_output *output = output_of(self);
	channel_finish(&output->channel);
	loans_destroy(output->outlet.loans);
	sequencer_destroy(output->sequencer);
	subscriptions_finish(&output->subscriptions);
	parcel_form_finish(&output->form);
	handle_close(output->settling);
	free(output);
}

static void configure(struct socket_output *output)
{
	void *socket = output->channel.socket;
	/* A pub socket drops at its high-water mark, so one that blocks has only the byte bound. */
	zmq_util_set(socket, ZMQ_SNDHWM,
		     output->pub && output->blocks ? 0 : output->settings->socket.queue);
	/* Results are never queued for a connection that is not there. */
	zmq_util_set(socket, ZMQ_IMMEDIATE, 1);
	int64_t limit = MIB; /* Subscriptions are all that come this way. */
	zmq_util_set_bytes(socket, ZMQ_MAXMSGSIZE, &limit, sizeof(limit));
}

int socket_output_open(struct flow *flow, const struct output_settings *settings,
		       struct output **opened, struct error *error)
{
	static const struct output_ops ops = {
		.write = output_write,
		.skip = output_skip,
		.ready = output_ready,
		.begin_drain = outlet_begin_drain,
		.finish = output_finish,
		.give_up = outlet_give_up,
		.review = output_review,
		.state = output_state,
		.describe = output_describe,
		.destroy = output_destroy,
	};
	const struct flow_config *config = flow_config(flow);
	const struct layout *layout = output_layout(settings, engine_transform(config->engine));
	int payload_frame = config->settings->input.payload_frame;
	struct socket_output *output = memory_alloc(1, sizeof(*output));
	*output = (struct socket_output){
		.outlet = {{.ops = &ops},
			   &output->channel,
			   loans_create(config->loop, NULL, NULL),
			   .label = output_label(settings)},
		.buffers = flow_buffers(flow),
		.settings = settings,
		.framer = framer_make(flow, settings),
		.pub = settings->socket.kind == SOCKET_PUB,
		.blocks = settings->when_full == WHEN_FULL_BLOCK,
		.wanted_consumers = (size_t)settings->consumers,
		.settling = handle_timer(config->loop, output),
	};
	parcel_form_init(&output->form, settings, layout);
	output->outlet.output.takes_references = output->form.takes_references;
	if (settings->sequence)
		output->sequencer = sequencer_create(payload_frame, output->pub);
	int rc = channel_init(&output->channel, config->loop, settings->section, &settings->socket,
			      MIN(cores_available() / 4, MAX_AUTO_THREADS), error);
	if (rc == 0) {
		configure(output);
		channel_announce(&output->channel, layout, payload_frame, 0);
		peers_on_leave(output->channel.peers, on_consumer_left, output);
		rc = channel_open(&output->channel, error);
	}
	if (rc == 0)
		*opened = &output->outlet.output;
	else
		output_destroy(&output->outlet.output);
	return rc;
}
