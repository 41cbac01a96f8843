/* recv from a ZeroMQ output. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cli/peer.h"
#include "cli/receipt.h"
#include "io/zmq/senders.h"
#include "layout/fingerprint.h"
#include "proto/consumer.h"
#include "proto/port.h"

#define QUEUE 64   /* Messages. */
#define POLL_MS 50 /* A signal may go to one of libzmq's threads, and so not end the wait. */

struct receiver {
	struct receipt *receipt;
	struct peer peer;
	struct structpipe_consumer *consumer;
	struct senders *senders; /* NULL unless layouts are checked. */
	bool ended, cut_short, deserted, refused, mismatched;
};

static int open_consumer(struct receiver *receiver, const struct cli *cli, struct error *error)
{
	const struct setting_list *given = cli_option_all(cli, "topic");
	if (given->count > 0 && receiver->peer.pattern != STRUCTPIPE_PUB_SUB)
		return error_set(error, EINVAL, "--topic needs %s.socket = pub",
				 receiver->receipt->output->section);
	const char **topics = memory_alloc(given->count + 1, sizeof(*topics));
	for (size_t i = 0; i < given->count; i++)
		topics[i] = given->items[i].value;
	int payload_frame = cli->settings.input.payload_frame;
	const struct structpipe_consumer_options options = {
		.connect = receiver->peer.connect,
		.bind = receiver->peer.bind,
		.topics = given->count > 0 ? topics : NULL,
		.record_size = framing_is_plain(&receiver->receipt->framing)
				       ? receiver->receipt->layout->size
				       : 1,
		.fingerprint = layout_fingerprint(receiver->receipt->layout),
		.pattern = receiver->peer.pattern,
		.queue = QUEUE,
		.fixed_payload = payload_frame != SETTING_LAST_FRAME,
		.payload_frame = (size_t)MAX(payload_frame, 0),
		.curve = receiver->peer.curve,
	};
	struct structpipe_error cause;
	int rc = structpipe_consumer_create(&receiver->consumer, &options, &cause);
	free((void *)topics);
	return peer_check(rc, &cause, error);
}

/* Before connecting, because results that have been taken cannot be given back. */
static int check_daemon(struct receiver *receiver, const struct cli *cli, struct error *error)
{
	const struct layout *layout = receiver->receipt->layout;
	receiver->senders = senders_create(layout);
	char *text = peer_ask_announcement(cli, receiver->receipt->output->section,
					   &receiver->receipt->output->socket);
	if (text == NULL)
		return 0;
	struct announcement ours;
	struct announcement theirs;
	announcement_init(&ours, layout, cli->settings.input.payload_frame);
	struct error cause;
	bool differs = announcement_parse(&theirs, text) &&
		       theirs.payload_frame == ours.payload_frame &&
		       fit_compare(&ours, &theirs, FIT_WE_READ, &cause) != FIT_GOOD;
	announcement_finish(&theirs);
	announcement_finish(&ours);
	free(text);
	return differs ? peer_mismatch(receiver->receipt->output->section, cause.text, error) : 0;
}

static bool has_other_layout(struct receiver *receiver, const struct structpipe_message *message)
{
	if (receiver->senders == NULL || message->count == 0)
		return false;
	size_t index = message->payload_frame;
	struct finding finding =
		senders_check(receiver->senders, consumer_frame(receiver->consumer, index), index,
			      message->frame_count);
	if (finding.fit == FIT_GOOD)
		return false;
	struct error error;
	peer_mismatch(receiver->receipt->output->section, finding.cause, &error);
	log_error("%s; the results that had already come are lost", error.text);
	return true;
}

static int take_message(struct receiver *receiver, const struct structpipe_message *message,
			struct error *error)
{
	if (message->earlier_records > 0)
		log_limited(&receiver->receipt->warnings,
			    "joined a stream after its first %" PRIu64 " records",
			    message->earlier_records);
	if (message->missing_messages > 0)
		log_limited(&receiver->receipt->warnings,
			    "%" PRIu64 " records in %" PRIu64
			    " messages are missing after record %" PRIu64,
			    message->missing_records, message->missing_messages,
			    receiver->receipt->records);
	receiver->cut_short |= message->cut_short;
	receiver->ended = message->ended;
	if (framing_is_plain(&receiver->receipt->framing))
		return receipt_take_records(receiver->receipt, message->records, message->count,
					    error);
	return receipt_take_payload(receiver->receipt, message->records, message->count, error);
}

/* Fails only if the output does. */
static int receive(struct receiver *receiver, struct error *error)
{
	uint64_t last = clock_now();
	/* After a signal it takes what has arrived already, but does not follow a live stream. */
	for (int grace = QUEUE; grace > 0 && !receiver->ended &&
				receiver->receipt->records < receiver->receipt->wanted;) {
		bool stopping = *receipt_interruption();
		grace -= stopping;
		const struct structpipe_message *message = NULL;
		struct structpipe_error cause;
		int rc = structpipe_consumer_receive(receiver->consumer, &message,
						     stopping ? 0 : POLL_MS, &cause);
		if (rc == -ETIMEDOUT || rc == -EINTR) {
			if (!stopping && clock_now() - last < receiver->receipt->idle_limit)
				continue;
			receiver->deserted = consumer_is_deserted(receiver->consumer);
			receiver->refused = consumer_is_refused(receiver->consumer) &&
					    receiver->receipt->records == 0;
			break;
		}
		if (rc != 0) {
			log_limited(&receiver->receipt->warnings, "%s", cause.message);
			receiver->receipt->bad_messages++;
			if (rc != -EBADMSG)
				break;
		} else if (has_other_layout(receiver, message)) {
			receiver->mismatched = true;
			break;
		} else if ((rc = take_message(receiver, message, error)) != 0) {
			return rc;
		}
		last = clock_now();
	}
	return 0;
}

static void report(struct receiver *receiver)
{
	const struct structpipe_consumer_totals *totals =
		structpipe_consumer_totals(receiver->consumer);
	if (totals->missing_messages > 0)
		log_error("%" PRIu64 " records in %" PRIu64 " messages were lost",
			  totals->missing_records, totals->missing_messages);
	if (receiver->cut_short)
		log_error("the daemon restarted without ending its stream, so records may have "
			  "been lost");
	if (receiver->deserted)
		log_error("the daemon went away without ending its stream, so records may have "
			  "been lost");
	if (receiver->refused)
		log_error(PORT_HANDSHAKE_HINT);
	receiver->receipt->has_failed = totals->missing_messages > 0 || receiver->cut_short ||
					receiver->deserted || receiver->mismatched ||
					receiver->refused;
	receiver->receipt->keeps_former = receiver->mismatched;
}

int receive_from_socket(struct receipt *receipt, struct error *error)
{
	const struct cli *cli = receipt->cli;
	struct receiver receiver = {.receipt = receipt};
	if (cli_option(cli, "partition") != NULL || cli_option(cli, "new") != NULL)
		return error_set(error, EINVAL, "--partition and --new are for a nats:// output");
	int rc = peer_init(&receiver.peer, cli, &receipt->output->socket, error);
	if (rc == 0 && receipt->output->socket.check_layout)
		rc = check_daemon(&receiver, cli, error);
	if (rc == 0)
		rc = receipt_open(receipt, error);
	if (rc == 0)
		rc = open_consumer(&receiver, cli, error);
	if (rc == 0 && (rc = receive(&receiver, error)) == 0)
		report(&receiver);
	structpipe_consumer_destroy(receiver.consumer);
	senders_destroy(receiver.senders);
	peer_finish(&receiver.peer);
	return rc;
}
