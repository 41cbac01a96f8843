/* The pub and push outputs: when a message waits, and when it is dropped. */
#include <errno.h>
#include <stdlib.h>

#include "base/handle.h"
#include "base/memory.h"
#include "io/zmq/outlet.h"
#include "io/zmq/sequencer.h"
#include "io/zmq/subscriptions.h"

/* For a first subscriber's other topics to arrive, or a departing one's to be cancelled. */
#define SETTLE_MS 50

struct output {
	struct outlet outlet;
	struct channel *channel;
	struct buffer_pool *buffers;
	const struct settings *settings;
	bool pub, blocks;
	bool in_run; /* The last message was sent, and this one follows at once. */
	struct subscriptions subscriptions;
	uv_timer_t *settling;
	/* subscriptions.added when the waiting message met a departing subscriber, or 0. */
	uint64_t in_doubt_since;
	struct sequencer *sequencer; /* Or NULL. */
	size_t ended_streams;
};

static struct output *output_of(struct outlet *outlet)
{
	return CONTAINER_OF(outlet, struct output, outlet);
}

static void on_settled(uv_timer_t *timer UNUSED)
{
}

static bool has_consumer(const struct output *output)
{
	if (output->pub)
		return output->subscriptions.prefixes.count > 0;
	return peers_counts(output->channel->peers)->connected > 0;
}

static void read_subscriptions(struct output *output)
{
	bool had_consumer = has_consumer(output);
	subscriptions_read(&output->subscriptions, output->channel);
	if (!had_consumer && has_consumer(output) && output->blocks)
		uv_timer_start(output->settling, on_settled, SETTLE_MS, 0);
}

static bool pub_must_wait(const struct output *output)
{
	return output->pub &&
	       (!has_consumer(output) || uv_is_active((uv_handle_t *)output->settling));
}

static bool is_full(struct output *output)
{
	size_t limit = output->settings->outputs[0].buffer;
	return buffer_pool_unsent(output->buffers).bytes >= limit &&
	       buffer_pool_collect(output->buffers, true).bytes >= limit;
}

static bool is_wanted(const struct output *output, struct message *message,
		      const struct extra_frame *extra, uint64_t since)
{
	const struct subscriptions *wishes = &output->subscriptions;
	if (extra != NULL && extra->index == 0)
		return subscriptions_match(wishes, extra->bytes, extra->size, since);
	if (message->payload == 0 || message->count == 1)
		return subscriptions_match(wishes, buffer_bytes(message->result),
					   message->result->size, since);
	return subscriptions_match(wishes, zmq_msg_data(&message->frames[0]),
				   zmq_msg_size(&message->frames[0]), since);
}

/* A send seems to have reached nobody also if one subscriber refused it and the I/O threads had
 * already finished with it for the others. Sending it again would give those a duplicate, so that
 * is done only when every subscription that matches is newer than the attempt. */
static enum delivery publish(struct output *output, struct message *message,
			     const struct extra_frame *extra)
{
	uint64_t since = output->in_doubt_since;
	output->in_doubt_since = 0;
	if (since > 0 && is_wanted(output, message, extra, since) &&
	    peers_counts(output->channel->peers)->connected > 0)
		return DELIVERY_SENT;
	do {
		since = output->subscriptions.added;
		if (message_send(message, output->channel, extra) == 0)
			return DELIVERY_SENT;
		read_subscriptions(output);
		if (!has_consumer(output))
			return output->blocks ? DELIVERY_AWAITS_CONSUMER : DELIVERY_NO_CONSUMER;
		if (!is_wanted(output, message, extra, output->subscriptions.added))
			return DELIVERY_UNWANTED;
	} while (!is_wanted(output, message, extra, since));
	if (!output->blocks)
		return DELIVERY_CONSUMER_FULL;

	/* With no high-water mark, only a departing subscriber refuses. If the subscription
	 * outlasts it, another had it too, and has the message. */
	output->in_doubt_since = since;
	uv_timer_start(output->settling, on_settled, SETTLE_MS, 0);
	return DELIVERY_AWAITS_CONSUMER;
}

static enum delivery push(struct output *output, struct message *message,
			  const struct extra_frame *extra)
{
	do {
		if (message_send(message, output->channel, extra) == 0)
			return DELIVERY_SENT;
	} while (channel_events(output->channel) & ZMQ_POLLOUT);
	if (output->blocks)
		return has_consumer(output) ? DELIVERY_AWAITS_ROOM : DELIVERY_AWAITS_CONSUMER;
	return has_consumer(output) ? DELIVERY_CONSUMER_FULL : DELIVERY_NO_CONSUMER;
}

/* A loan moves several cache lines between threads, which for a tiny message is most of its cost.
 * So a run of them goes as copies and the last vouches for all, provided that it cannot be dropped
 * and will join every queue that they joined. A copy that reaches no subscriber goes unnoticed, so
 * on pub the first of a run is a loan too. */
static bool send_as_copy(struct output *output, struct message *message)
{
	if (!message->followed || !output->blocks || output->in_doubt_since > 0)
		return false;
	if (output->pub && !output->in_run)
		return false;
	bool same_queues = output->pub
				   ? subscriptions_match(&output->subscriptions, "", 0, UINT64_MAX)
				   : peers_counts(output->channel->peers)->connected == 1;
	return same_queues && message_send_copy(message, output->channel);
}

static enum delivery deliver(struct output *output, struct message *message,
			     const struct extra_frame *extra)
{
	if (output->blocks && pub_must_wait(output))
		return DELIVERY_AWAITS_CONSUMER;
	if (output->blocks && is_full(output))
		return DELIVERY_AWAITS_ROOM;
	if (extra == NULL && send_as_copy(output, message))
		return DELIVERY_SENT;
	return output->pub ? publish(output, message, extra) : push(output, message, extra);
}

/* The frame goes where it leaves the payload at the position that the settings give it. */
static enum delivery deliver_numbered(struct output *output, struct message *message,
				      const struct wire_sequence *sequence)
{
	int index = message->count - (output->settings->input.payload_frame == SETTING_LAST_FRAME);
	uint8_t frame[WIRE_SEQUENCE_SIZE];
	wire_encode_sequence(sequence, frame);
	return deliver(output, message, &(struct extra_frame){frame, sizeof(frame), index});
}

static struct sequence_stream *stream_of(struct output *output, struct message *message)
{
	if (!output->pub || message->payload == 0)
		return sequencer_stream(output->sequencer, 0);
	if (message->count == 1)
		return sequencer_find(output->sequencer, buffer_bytes(message->result),
				      message->result->size);
	return sequencer_find(output->sequencer, zmq_msg_data(&message->frames[0]),
			      zmq_msg_size(&message->frames[0]));
}

static enum delivery output_send(struct outlet *self, struct message *message)
{
	struct output *output = output_of(self);
	if (output->sequencer == NULL) {
		enum delivery delivery = deliver(output, message, NULL);
		output->in_run = delivery == DELIVERY_SENT && message->followed;
		return delivery;
	}

	struct wire_sequence *next = &stream_of(output, message)->next;
	size_t records = message->result->records;
	enum delivery delivery = deliver_numbered(output, message, next);
	if (delivery != DELIVERY_AWAITS_CONSUMER && delivery != DELIVERY_AWAITS_ROOM) {
		next->messages++;
		next->records += records;
	}
	return delivery;
}

/* Nothing goes out, but records that were accepted leave a gap in the sequence. */
static void output_reject(struct outlet *self, struct message *message, size_t records,
			  const char *cause UNUSED)
{
	struct output *output = output_of(self);
	if (output->sequencer == NULL || records == 0)
		return;
	struct wire_sequence *next = &stream_of(output, message)->next;
	next->messages++;
	next->records += records;
}

static bool output_ready(struct outlet *self, bool waiting)
{
	struct output *output = output_of(self);
	if (output->pub)
		read_subscriptions(output);
	int events = channel_events(output->channel);
	/* ZMQ_POLLOUT is always set on a pub socket. */
	return waiting && (events & ZMQ_POLLOUT) && !pub_must_wait(output) && !is_full(output);
}

static bool output_end(struct outlet *self)
{
	struct output *output = output_of(self);
	struct sequence_stream *stream = NULL;
	while (output->sequencer != NULL && has_consumer(output) &&
	       (stream = sequencer_stream(output->sequencer, output->ended_streams)) != NULL) {
		struct message message = {.result = buffer_get(output->buffers, 0)};
		REQUIRE(message.result != NULL);
		if (stream->entry.key_size > 0)
			message_append(&message, stream->entry.key, stream->entry.key_size);
		while (message.count < output->settings->input.payload_frame)
			message_append(&message, "", 0);
		message.payload = message.count;
		message_append(&message, "", 0);
		stream->next.kind = WIRE_END;
		enum delivery delivery = deliver_numbered(output, &message, &stream->next);
		message_finish(&message);
		if (delivery != DELIVERY_SENT && delivery != DELIVERY_UNWANTED)
			return false;
		output->ended_streams++;
	}
	return true;
}

static void output_destroy(struct outlet *self)
{
	struct output *output = output_of(self);
	sequencer_destroy(output->sequencer);
	subscriptions_finish(&output->subscriptions);
	handle_close(output->settling);
	free(output);
}

struct outlet *outlet_output_create(uv_loop_t *loop, struct channel *channel,
				    struct buffer_pool *buffers, const struct settings *settings)
{
	static const struct outlet_ops ops = {
		.send = output_send,
		.reject = output_reject,
		.ready = output_ready,
		.end = output_end,
		.destroy = output_destroy,
	};
	struct output *output = memory_alloc(1, sizeof(*output));
	*output = (struct output){
		.outlet = {&ops},
		.channel = channel,
		.buffers = buffers,
		.settings = settings,
		.pub = settings->outputs[0].socket.kind == SOCKET_PUB,
		.blocks = settings->outputs[0].when_full == WHEN_FULL_BLOCK,
		.settling = handle_timer(loop, output),
		.sequencer = settings->outputs[0].sequence ? sequencer_create() : NULL,
	};
	return &output->outlet;
}
