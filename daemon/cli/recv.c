#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cli/commands.h"
#include "cli/file_options.h"
#include "cli/peer.h"
#include "compile/transform.h"
#include "flow/framing.h"
#include "flow/output.h"
#include "io/file/recorder.h"
#include "io/zmq/senders.h"
#include "layout/fingerprint.h"
#include "proto/consumer.h"
#include "proto/port.h"

#define QUEUE 64   /* Messages. */
#define POLL_MS 50 /* A signal may go to one of libzmq's threads, and so not end the wait. */
#define UNLIMITED UINT64_MAX

struct receiver {
	const struct output_settings *output;
	struct transform *transform;
	const struct layout *layout; /* Of the output's records. */
	struct framing framing;
	struct peer peer;
	struct structpipe_consumer *consumer;
	struct senders *senders; /* NULL unless layouts are checked. */
	struct recorder *recorder;
	uint64_t wanted, idle_limit;
	uint64_t records, bad_messages;
	bool ended, cut_short, deserted, refused, mismatched;
	struct log_limit warnings;
};

static atomic_bool interrupted;

static void on_signal(int number UNUSED)
{
	interrupted = true;
}

/* A second one has its usual effect, for when the output is stuck. */
static void catch_signals(void)
{
	static const int stops[] = {SIGINT, SIGTERM, SIGHUP};
	const struct sigaction action = {.sa_handler = on_signal,
					 .sa_flags = SA_RESTART | SA_RESETHAND};
	for (size_t i = 0; i < ARRAY_LENGTH(stops); i++) {
		struct sigaction before;
		sigaction(stops[i], &action, &before);
		if (stops[i] == SIGHUP && before.sa_handler == SIG_IGN) /* Under nohup. */
			sigaction(stops[i], &before, NULL);
	}
}

static int open_consumer(struct receiver *receiver, const struct cli *cli, struct error *error)
{
	const struct setting_list *given = cli_option_all(cli, "topic");
	if (given->count > 0 && receiver->peer.pattern != STRUCTPIPE_PUB_SUB)
		return error_set(error, EINVAL, "--topic needs %s.socket = pub",
				 receiver->output->section);
	const char **topics = memory_alloc(given->count + 1, sizeof(*topics));
	for (size_t i = 0; i < given->count; i++)
		topics[i] = given->items[i].value;
	int payload_frame = cli->settings.input.payload_frame;
	const struct structpipe_consumer_options options = {
		.connect = receiver->peer.connect,
		.bind = receiver->peer.bind,
		.topics = given->count > 0 ? topics : NULL,
		.record_size = framing_is_plain(&receiver->framing) ? receiver->layout->size : 1,
		.fingerprint = layout_fingerprint(receiver->layout),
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
	const struct layout *layout = receiver->layout;
	receiver->senders = senders_create(layout);
	char *text =
		peer_ask_announcement(cli, receiver->output->section, &receiver->output->socket);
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
	return differs ? peer_mismatch(receiver->output->section, cause.text, error) : 0;
}

static int find_output(struct receiver *receiver, const struct cli *cli, struct error *error)
{
	const char *name = cli_option(cli, "output");
	int rc = settings_require_output(&cli->settings,
					 file_options_is_format(cli, name) ? NULL : name,
					 &receiver->output, error);
	if (rc == 0)
		rc = settings_check_destinations(&cli->settings, error);
	if (rc != 0)
		return rc;
	if (receiver->output->file.value != NULL)
		return error_set(error, EINVAL,
				 "%s: [%s] writes files, and has no socket to receive from",
				 receiver->output->file.origin, receiver->output->section);
	if (receiver->output->name == NULL && cli->settings.input.socket.kind == SOCKET_ROUTER)
		return error_set(error, EINVAL,
				 "a daemon with input.socket = router has no output; 'structpipe "
				 "send' gets the results");
	return 0;
}

static int open_receiver(struct receiver *receiver, const struct cli *cli, struct error *error)
{
	enum format format = FORMAT_AUTO;
	int rc = find_output(receiver, cli, error);
	if (rc == 0)
		rc = cli_option_count(cli, "count", 1, UINT64_C(1) << 53, &receiver->wanted, error);
	if (rc == 0)
		rc = cli_option_time(cli, "timeout", &receiver->idle_limit, error);
	if (rc == 0)
		rc = file_options_write_or_output(cli, &format, error);
	if (rc == 0)
		rc = peer_init(&receiver->peer, cli, &receiver->output->socket, error);
	if (rc == 0 && transform_load(&cli->settings.transform, &receiver->transform, error) != 0)
		rc = -EINVAL;
	if (rc == 0) {
		receiver->layout = output_layout(receiver->output, receiver->transform);
		receiver->framing =
			(struct framing){receiver->output->framing, 0, receiver->layout->size};
	}
	if (rc == 0 && receiver->output->socket.check_layout)
		rc = check_daemon(receiver, cli, error);
	if (rc == 0)
		rc = recorder_open(cli->argument_count > 0 ? cli->arguments[0] : "-",
				   receiver->layout, format, &receiver->recorder, error);
	if (rc != 0)
		return rc;
	catch_signals();
	return open_consumer(receiver, cli, error);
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
	peer_mismatch(receiver->output->section, finding.cause, &error);
	log_error("%s; the results that had already come are lost", error.text);
	return true;
}

static int take_records(struct receiver *receiver, const void *records, size_t given,
			struct error *error)
{
	size_t count = MIN(given, receiver->wanted - receiver->records);
	if (count < given)
		log_info("--count leaves out the last %zu records of a message", given - count);
	receiver->records += count;
	return recorder_write(receiver->recorder, records, count, error);
}

static int take_payload(struct receiver *receiver, const void *payload, size_t size,
			struct error *error)
{
	struct contents contents;
	if (framing_read(&receiver->framing, payload, size, &contents, error) == 0)
		return take_records(receiver, contents.body, contents.count, error);
	log_limited(&receiver->warnings, "%s", error->text);
	receiver->bad_messages++;
	return 0;
}

static int take_message(struct receiver *receiver, const struct structpipe_message *message,
			struct error *error)
{
	if (message->earlier_records > 0)
		log_limited(&receiver->warnings,
			    "joined a stream after its first %" PRIu64 " records",
			    message->earlier_records);
	if (message->missing_messages > 0)
		log_limited(&receiver->warnings,
			    "%" PRIu64 " records in %" PRIu64
			    " messages are missing after record %" PRIu64,
			    message->missing_records, message->missing_messages, receiver->records);
	receiver->cut_short |= message->cut_short;
	receiver->ended = message->ended;
	if (framing_is_plain(&receiver->framing))
		return take_records(receiver, message->records, message->count, error);
	return take_payload(receiver, message->records, message->count, error);
}

/* Fails only if the output does. */
static int receive(struct receiver *receiver, struct error *error)
{
	uint64_t last = clock_now();
	/* After a signal it takes what has arrived already, but does not follow a live stream. */
	for (int grace = QUEUE;
	     grace > 0 && !receiver->ended && receiver->records < receiver->wanted;) {
		bool stopping = interrupted;
		grace -= stopping;
		const struct structpipe_message *message = NULL;
		struct structpipe_error cause;
		int rc = structpipe_consumer_receive(receiver->consumer, &message,
						     stopping ? 0 : POLL_MS, &cause);
		if (rc == -ETIMEDOUT || rc == -EINTR) {
			if (!stopping && clock_now() - last < receiver->idle_limit)
				continue;
			receiver->deserted = consumer_is_deserted(receiver->consumer);
			receiver->refused =
				consumer_is_refused(receiver->consumer) && receiver->records == 0;
			break;
		}
		if (rc != 0) {
			log_limited(&receiver->warnings, "%s", cause.message);
			receiver->bad_messages++;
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

static enum exit_status report(struct receiver *receiver)
{
	const struct structpipe_consumer_totals *totals =
		structpipe_consumer_totals(receiver->consumer);
	bool too_few = receiver->wanted != UNLIMITED && receiver->records < receiver->wanted;
	log_info("received %" PRIu64 " records", receiver->records);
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
	if (receiver->bad_messages > 0)
		log_error("%" PRIu64 " messages could not be read", receiver->bad_messages);
	if (too_few)
		log_error("stopped after %" PRIu64 " of the %" PRIu64 " records of --count",
			  receiver->records, receiver->wanted);
	bool lost = totals->missing_messages > 0 || receiver->cut_short || receiver->deserted ||
		    receiver->mismatched || receiver->bad_messages > 0;
	return lost || too_few || receiver->refused ? STATUS_FAILED : STATUS_DONE;
}

static enum exit_status run(const struct cli *cli)
{
	struct receiver receiver = {.wanted = UNLIMITED, .idle_limit = UNLIMITED};
	struct error error;
	int rc = open_receiver(&receiver, cli, &error);
	if (rc == 0)
		rc = receive(&receiver, &error);
	/* A wrong layout does not replace an existing file with an empty one. */
	if (rc == 0 && (receiver.records > 0 || !receiver.mismatched))
		rc = recorder_commit(receiver.recorder, &error);
	enum exit_status status = rc == 0 ? report(&receiver) : file_options_fail(rc, &error);
	structpipe_consumer_destroy(receiver.consumer);
	senders_destroy(receiver.senders);
	recorder_close(receiver.recorder);
	peer_finish(&receiver.peer);
	transform_destroy(receiver.transform);
	return status;
}

const struct cli_command command_recv = {
	.name = "recv",
	.arguments = "[FILE]",
	.max_arguments = 1,
	.summary = "Receive a daemon's results",
	.details =
		"Give it the daemon's settings. It shows named fields on a terminal, and "
		"otherwise\n"
		"writes raw records, .npy or .csv. It stops at --count, at --timeout, at the end "
		"of\n"
		"the stream or on a signal, and keeps what it has. With output.sequence = true it\n"
		"names any loss and exits 1.",
	.examples = "structpipe recv\n"
		    "structpipe recv -c structpipe.conf --count 1000000 points.npy\n"
		    "structpipe recv --topic lidar --timeout 5s --output-format csv | head",
	.options =
		{
			{"output", "NAME", "receive from [output.NAME], not [output]"},
			{"count", "N", "stop after this many records"},
			{"timeout", "TIME", "stop when nothing has come for this long"},
			{"topic", "PREFIX", "subscribe to these topics only; may repeat"},
			WRITE_OPTIONS,
			PEER_OPTIONS,
		},
	.run = run,
};
