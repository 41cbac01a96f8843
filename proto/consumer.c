/* The consumer: finds the payload of each message, and accounts for what is missing. */
#include "proto/consumer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "proto/port.h"
#include "proto/support.h"
#include "proto/tracker.h"

#define DEFAULT_QUEUE 64
#define MAX_RUNS 256
#define ALIGNMENT 16
#define OPENED (ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED)
#define EVENTS                                                                                     \
	(OPENED | PORT_HANDSHAKE_FAILED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED)

struct run {
	uint64_t id;
	struct tracker *tracker;
};

struct structpipe_consumer {
	struct structpipe_consumer_options options; /* Without its strings. */
	struct port_context context;
	struct port port;
	bool refused; /* The last handshake failed. */
	long connections;

	struct port_message received;
	struct structpipe_message message;
	void *aligned; /* A copy of the payload, if that needed one. */

	bool one_daemon;           /* So a new run replaces the last. */
	struct run runs[MAX_RUNS]; /* The most recently heard first. */
	size_t run_count;
	uint64_t abandoned_runs;
	struct structpipe_consumer_totals totals;
};

static int check_options(struct structpipe_consumer_options *options,
			 struct structpipe_error *error)
{
	int rc = support_check_stream(options->record_size, options->pattern,
				      options->fixed_payload, options->payload_frame, error);
	if (rc < 0)
		return rc;
	if (options->pattern == STRUCTPIPE_PUSH_PULL && support_list_length(options->topics) > 0)
		return support_fail(error, EINVAL, "only a subscriber can have topics");
	return support_default(&options->queue, "queue", DEFAULT_QUEUE, 1, error);
}

static int subscribe(struct port *port, const char *const *topics, struct structpipe_error *error)
{
	static const char *const everything[] = {"", NULL};
	if (support_list_length(topics) == 0)
		topics = everything;
	for (; *topics != NULL; topics++)
		if (zmq_setsockopt(port->socket, ZMQ_SUBSCRIBE, *topics, strlen(*topics)) != 0)
			return support_fail(error, errno, "cannot subscribe: %s",
					    zmq_strerror(errno));
	return 0;
}

static int open_port(struct structpipe_consumer *consumer, struct structpipe_error *error)
{
	const struct structpipe_consumer_options *options = &consumer->options;
	size_t connects = support_list_length(options->connect);
	size_t binds = support_list_length(options->bind);
	bool pulls = options->pattern == STRUCTPIPE_PUSH_PULL;
	consumer->one_daemon = connects == 1 && binds == 0;
	int rc = port_context_init(&consumer->context, connects + binds, &options->curve, error);
	if (rc == 0)
		rc = port_open(&consumer->port, &consumer->context, pulls ? ZMQ_PULL : ZMQ_SUB,
			       options->queue, EVENTS, error);
	if (rc == 0 && !pulls)
		rc = subscribe(&consumer->port, options->topics, error);
	if (rc == 0)
		rc = port_join(&consumer->port, &consumer->context, options->connect, options->bind,
			       error);
	return rc;
}

int structpipe_consumer_create_sized(struct structpipe_consumer **consumer,
				     const struct structpipe_consumer_options *options,
				     size_t options_size, struct structpipe_error *error)
{
	*consumer = NULL;
	struct structpipe_consumer *made = calloc(1, sizeof(*made));
	if (made == NULL)
		return support_no_memory(error);
	int rc = support_copy_options(&made->options, sizeof(made->options), options, options_size,
				      error);
	if (rc < 0 || (rc = check_options(&made->options, error)) < 0 ||
	    (rc = open_port(made, error)) < 0) {
		structpipe_consumer_destroy(made);
		return rc;
	}
	*consumer = made;
	return 0;
}

void structpipe_consumer_destroy(struct structpipe_consumer *consumer)
{
	if (consumer == NULL)
		return;
	port_message_finish(&consumer->received);
	port_close(&consumer->port);
	port_context_finish(&consumer->context);
	for (size_t i = 0; i < consumer->run_count; i++)
		tracker_destroy(consumer->runs[i].tracker);
	free(consumer->aligned);
	free(consumer);
}

/* False if there were none. */
static bool read_events(struct structpipe_consumer *consumer)
{
	bool any = false;
	for (struct port_event event; port_next_event(&consumer->port, &event); any = true) {
		if (event.kind & OPENED)
			consumer->connections++;
		else if (event.kind == ZMQ_EVENT_DISCONNECTED)
			consumer->connections--;
		else
			consumer->refused = event.kind & PORT_HANDSHAKE_FAILED;
	}
	return any;
}

static int await_message(struct structpipe_consumer *consumer, int timeout_ms,
			 struct structpipe_error *error)
{
	int64_t deadline = support_deadline(timeout_ms);
	int rc;
	while ((rc = port_receive(&consumer->port, &consumer->received)) == -EAGAIN) {
		/* A sender that has just left may have sent its last message first. */
		if (read_events(consumer) &&
		    (rc = port_receive(&consumer->port, &consumer->received)) != -EAGAIN)
			break;
		int64_t left = deadline - support_now_ms();
		if (left <= 0)
			return support_fail(error, ETIMEDOUT, "no message came in %d ms%s",
					    timeout_ms,
					    consumer->refused ? "; " PORT_HANDSHAKE_HINT : "");
		zmq_pollitem_t items[] = {
			{consumer->port.socket, .events = ZMQ_POLLIN},
			{consumer->port.monitor, .events = ZMQ_POLLIN},
		};
		if (zmq_poll(items, 2, MIN(left, INT32_MAX)) < 0)
			return support_interrupted(error);
	}
	return rc < 0 ? support_no_memory(error) : 0;
}

static bool is_sequence(const struct structpipe_frame *frame)
{
	struct wire_sequence sequence;
	return wire_decode_sequence(frame->data, frame->size, &sequence);
}

static size_t find_payload(const struct structpipe_consumer_options *options,
			   const struct structpipe_frame *frames, size_t count)
{
	size_t last = count - 1;
	if (!options->fixed_payload)
		return last;
	/* A message too short for a payload may have got its number at that position. */
	if (options->payload_frame == last && is_sequence(&frames[last]))
		return count;
	return MIN(options->payload_frame, count);
}

/* Each daemon of a chain adds its frames after those of the one before. */
static bool find_last(const struct structpipe_message *message, enum wire_kind least,
		      enum wire_kind greatest, struct wire_frame *own)
{
	for (size_t i = message->frame_count; i-- > 0;) {
		const struct structpipe_frame *frame = &message->frames[i];
		if (i != message->payload_frame &&
		    wire_decode(frame->data, frame->size, own) == WIRE_OK && own->kind >= least &&
		    own->kind <= greatest)
			return true;
	}
	return false;
}

static int take_records(struct structpipe_consumer *consumer, struct structpipe_error *error)
{
	const struct structpipe_consumer_options *options = &consumer->options;
	struct structpipe_message *message = &consumer->message;
	if (message->payload_frame == message->frame_count)
		return 0;
	struct wire_frame own;
	if (options->fingerprint != 0 &&
	    find_last(message, WIRE_FINGERPRINT, WIRE_FINGERPRINT, &own) &&
	    own.fingerprint != options->fingerprint)
		return support_fail(error, EBADMSG,
				    "the records have the layout fingerprint %016" PRIx64
				    ", not %016" PRIx64,
				    own.fingerprint, options->fingerprint);
	struct structpipe_frame payload = message->frames[message->payload_frame];
	if (payload.size % options->record_size != 0)
		return support_fail(
			error, EBADMSG,
			"a payload of %zu bytes is not a whole number of %zu-byte records",
			payload.size, options->record_size);
	message->count = payload.size / options->record_size;
	message->records = payload.data;
	/* A type's alignment divides its size. */
	size_t needed = MIN(options->record_size & -options->record_size, ALIGNMENT);
	if ((uintptr_t)payload.data % needed == 0)
		return 0;
	consumer->aligned = aligned_alloc(ALIGNMENT, roundup(payload.size + 1, ALIGNMENT));
	if (consumer->aligned == NULL)
		return support_no_memory(error);
	message->records = memcpy(consumer->aligned, payload.data, payload.size);
	return 0;
}

static struct tracker *find_tracker(struct structpipe_consumer *consumer, uint64_t id)
{
	struct run *runs = consumer->runs;
	size_t at = 0;
	while (at < consumer->run_count && runs[at].id != id && !consumer->one_daemon)
		at++;
	if (at == consumer->run_count) {
		struct tracker *tracker = tracker_create();
		if (tracker == NULL)
			return NULL;
		if (at == MAX_RUNS) {
			consumer->abandoned_runs += !tracker_ended(runs[--at].tracker);
			tracker_destroy(runs[at].tracker);
		}
		runs[at] = (struct run){id, tracker};
		consumer->run_count = at + 1;
	}
	struct run found = runs[at];
	memmove(runs + 1, runs, at * sizeof(*runs));
	runs[0] = found;
	return found.tracker;
}

static size_t count_open_runs(const struct structpipe_consumer *consumer)
{
	size_t open = 0;
	for (size_t i = 0; i < consumer->run_count; i++)
		open += !tracker_ended(consumer->runs[i].tracker);
	return open;
}

static int check_sequence(struct structpipe_consumer *consumer, struct structpipe_error *error)
{
	struct structpipe_message *message = &consumer->message;
	struct wire_frame own;
	if (!find_last(message, WIRE_SEQUENCE, WIRE_END, &own))
		return 0;
	struct tracker *tracker = find_tracker(consumer, own.sequence.run);
	if (tracker == NULL)
		return support_no_memory(error);
	struct tracker_finding finding = tracker_note(tracker, &own.sequence, message->count);
	message->numbered = true;
	message->end_of_stream = own.kind == WIRE_END;
	message->ended = message->end_of_stream && count_open_runs(consumer) == 0;
	message->out_of_order = finding.out_of_order;
	message->cut_short = finding.cut_short;
	message->missing_messages = finding.missing_messages;
	message->missing_records = finding.missing_records;
	message->earlier_records = finding.earlier_records;

	struct structpipe_consumer_totals *totals = &consumer->totals;
	consumer->abandoned_runs += finding.cut_short;
	totals->missing_messages += finding.missing_messages;
	totals->missing_records += finding.missing_records;
	totals->earlier_records += finding.earlier_records;
	if (finding.out_of_order) {
		/* What overtook it was either a later message, or the first that we saw. */
		uint64_t found = MIN(totals->missing_records, message->count);
		totals->missing_messages -= totals->missing_messages > 0;
		totals->missing_records -= found;
		totals->earlier_records -= MIN(totals->earlier_records, message->count - found);
	}
	return 0;
}

int structpipe_consumer_receive(struct structpipe_consumer *consumer,
				const struct structpipe_message **message, int timeout_ms,
				struct structpipe_error *error)
{
	*message = NULL;
	free(consumer->aligned);
	consumer->aligned = NULL;
	int rc = await_message(consumer, timeout_ms, error);
	if (rc < 0)
		return rc;
	const struct port_message *received = &consumer->received;
	consumer->message = (struct structpipe_message){
		.frames = received->frames,
		.frame_count = received->count,
		.payload_frame =
			find_payload(&consumer->options, received->frames, received->count),
	};
	if ((rc = take_records(consumer, error)) < 0 || (rc = check_sequence(consumer, error)) < 0)
		return rc;
	consumer->totals.messages += !consumer->message.end_of_stream;
	consumer->totals.records += consumer->message.count;
	*message = &consumer->message;
	return 0;
}

const struct structpipe_consumer_totals *
structpipe_consumer_totals(struct structpipe_consumer *consumer)
{
	consumer->totals.unfinished_runs = consumer->abandoned_runs + count_open_runs(consumer);
	return &consumer->totals;
}

zmq_msg_t *consumer_frame(struct structpipe_consumer *consumer, size_t index)
{
	return &consumer->received.parts[index];
}

bool consumer_is_refused(const struct structpipe_consumer *consumer)
{
	return consumer->refused;
}

bool consumer_is_deserted(const struct structpipe_consumer *consumer)
{
	return consumer->connections <= 0 && count_open_runs(consumer) > 0;
}
