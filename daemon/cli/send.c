#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cli/commands.h"
#include "cli/feed.h"
#include "cli/file_options.h"
#include "cli/pace.h"
#include "cli/patience.h"
#include "cli/peer.h"
#include "cli/progress.h"
#include "compile/transform.h"
#include "flow/framing.h"
#include "io/file/reader.h"
#include "io/file/recorder.h"
#include "io/file/sink.h"
#include "layout/fingerprint.h"

#define REQUEST_BYTES MIB
#define PACED_MESSAGES_A_SECOND 100 /* At least, if there are as many records. */
/* What a router is handed at once; the client cuts it into requests and overlaps them. */
#define CALL_BYTES (16 * MIB)

struct sender {
	const struct cli *cli;
	struct transform *transform;
	struct read_options read_options;
	struct framing framing;
	struct pace pace;
	int timeout_ms;
	size_t message_records, chunk_records;
	void *records;

	struct feed *feed;
	void *payload; /* NULL unless records have to be framed. */
	/* For a router instead. */
	struct peer peer;
	struct structpipe_client *client;
	struct recorder *recorder;
	void *results;

	struct patience patience;
	bool has_begun;
	struct progress_bar progress;
	uint64_t sent, empty_rows;
	int bad_files;
};

static int size_messages(struct sender *sender, size_t usual_bytes, size_t most_bytes,
			 struct error *error)
{
	size_t limit = sender->cli->settings.input.max_message;
	uint64_t most = framing_capacity(&sender->framing, MIN(limit, most_bytes));
	if (most == 0)
		return error_set(error, EINVAL, "one record is larger than %s",
				 framing_size(&sender->framing, 1) > limit
					 ? "input.max_message"
					 : "the input's messages can be");
	uint64_t records = framing_capacity(&sender->framing, usual_bytes);
	if (sender->pace.kind == PACE_RATE)
		records =
			(uint64_t)MIN((double)records, sender->pace.rate / PACED_MESSAGES_A_SECOND);
	records = MIN(MAX(records, 1), most);
	int rc = cli_option_count(sender->cli, "records", 1, most, &records, error);
	sender->message_records = sender->chunk_records = records;
	return rc;
}

static int open_feed(struct sender *sender, struct error *error)
{
	const struct cli *cli = sender->cli;
	if (cli_option(cli, "output") != NULL || cli_option(cli, "output-format") != NULL)
		return error_set(error, EINVAL,
				 "only a daemon with input.socket = router sends results back; for "
				 "this one use 'structpipe recv'");
	const struct feed_config config = {cli, sender->transform->in_layout, sender->timeout_ms};
	const enum transport transport = cli->settings.input.transport;
	int rc = transport == TRANSPORT_UDP    ? feed_open_udp(&config, &sender->feed, error)
		 : transport == TRANSPORT_NATS ? feed_open_topics(&config, &sender->feed, error)
					       : feed_open_socket(&config, &sender->feed, error);
	if (rc == 0)
		rc = pace_init(&sender->pace, cli, sender->feed->lacks_back_pressure, error);
	if (rc == 0)
		rc = size_messages(sender, sender->feed->usual_bytes, sender->feed->most_bytes,
				   error);
	if (rc == 0 && !framing_is_plain(&sender->framing))
		sender->payload =
			memory_alloc(1, framing_size(&sender->framing, sender->message_records));
	return rc;
}

static int open_output(struct sender *sender, struct error *error)
{
	const struct cli *cli = sender->cli;
	const char *path = cli_option(cli, "output") != NULL ? cli_option(cli, "output") : "-";
	enum format format = FORMAT_AUTO;
	int rc = file_options_write(cli, &format, error);
	for (int i = 0; rc == 0 && i < cli->argument_count; i++)
		rc = sink_check_distinct(cli->arguments[i], path, error);
	return rc != 0 ? rc
		       : recorder_open(path, sender->transform->out_layout, format,
				       &sender->recorder, error);
}

static int open_client(struct sender *sender, struct error *error)
{
	const struct transform *transform = sender->transform;
	if (cli_option(sender->cli, "topic") != NULL)
		return error_set(error, EINVAL, "a router input has no topics");
	if (cli_option(sender->cli, "rate") != NULL)
		return error_set(error, EINVAL, "a router's answers set the pace, and not --rate");
	int rc = size_messages(sender, REQUEST_BYTES, SIZE_MAX, error);
	if (rc == 0)
		rc = peer_init(&sender->peer, sender->cli, &sender->cli->settings.input.socket,
			       error);
	if (rc != 0)
		return rc;
	if (sender->peer.connect == NULL)
		return error_set(error, EINVAL,
				 "send reaches a router only where it binds; set input.bind");
	rc = open_output(sender, error);
	if (rc != 0)
		return rc;
	size_t most_results = transform_most_results(transform, 0, 1);
	const struct structpipe_client_options options = {
		.connect = sender->peer.connect,
		.in_size = transform->in_size,
		.out_size = transform->out_size,
		.in_fingerprint = layout_fingerprint(transform->in_layout),
		.out_fingerprint = layout_fingerprint(transform->out_layout),
		.request_size = sender->message_records * transform->in_size,
		.timeout_ms = sender->timeout_ms,
		.curve = sender->peer.curve,
		.most_results = most_results,
	};
	size_t slot = most_results * transform->out_size;
	sender->chunk_records = MAX(1, CALL_BYTES / MAX(transform->in_size, slot));
	sender->results = memory_alloc(sender->chunk_records, slot);
	struct structpipe_error cause;
	return peer_check(structpipe_client_create(&sender->client, &options, &cause), &cause,
			  error);
}

static int open_sender(struct sender *sender, struct error *error)
{
	const struct cli *cli = sender->cli;
	const struct input_settings *input = &cli->settings.input;
	if (input->transport != TRANSPORT_NATS &&
	    (cli_option(cli, "key") != NULL || cli_option(cli, "partition") != NULL))
		return error_set(error, EINVAL, "--key and --partition are for a nats:// input");
	if (transform_load(&cli->settings.transform, &sender->transform, error) != 0)
		return -EINVAL;
	size_t size = sender->transform->in_size;
	sender->framing = framing_of(input, size);
	uint64_t timeout = 0;
	int rc = cli_option_time(cli, "timeout", &timeout, error);
	if (rc == 0)
		rc = file_options_read(cli, &sender->read_options, error);
	sender->timeout_ms = (int)(timeout / NS_PER_MS);
	if (rc == 0)
		rc = input->socket.kind == SOCKET_ROUTER ? open_client(sender, error)
							 : open_feed(sender, error);
	if (rc == 0)
		sender->records = memory_alloc(sender->chunk_records, size);
	return rc;
}

/* The first message has to wait until a daemon is there. */
static void begin_message(struct sender *sender)
{
	const struct cli *cli = sender->cli;
	const char *endpoint = cli_option(cli, "endpoint");
	if (!sender->has_begun && cli->settings.input.transport == TRANSPORT_SOCKET)
		patience_begin(
			&sender->patience,
			endpoint != NULL
				? endpoint
				: settings_first_endpoint(&cli->settings.input.socket)->value);
	sender->has_begun = true;
}

static int feed_payload(struct sender *sender, const struct captured *payload, size_t records,
			struct error *error)
{
	pace_wait(&sender->pace, records, payload->time);
	begin_message(sender);
	int rc = sender->feed->ops->send(sender->feed, payload, records, error);
	patience_end(&sender->patience);
	sender->sent += rc == 0 ? records : 0;
	return rc;
}

static int feed_records(struct sender *sender, size_t count, struct error *error)
{
	struct captured payload = {sender->records, .size = framing_size(&sender->framing, count)};
	if (sender->payload != NULL) {
		framing_pack(&sender->framing, sender->records, count, sender->sent,
			     sender->payload);
		payload.bytes = sender->payload;
	}
	return feed_payload(sender, &payload, count, error);
}

static int call_router(struct sender *sender, size_t count, struct error *error)
{
	struct structpipe_error cause;
	size_t kept = 0;
	begin_message(sender);
	int rc = structpipe_client_transform(sender->client, sender->records, count,
					     sender->results, &kept, &cause);
	patience_end(&sender->patience);
	if (rc != 0)
		return peer_check(rc, &cause, error);
	sender->sent += count;
	return recorder_write(sender->recorder, sender->results, kept, error);
}

/* Returns as reader_read does, and sets *rc if what it read could not be sent. */
static ssize_t send_some(struct sender *sender, struct reader *reader, int *rc, struct error *error)
{
	if (sender->feed != NULL && reader_is_capture(reader)) {
		struct captured payload = {0};
		size_t records = 0;
		int got = reader_read_payload(reader, &payload, &records, error);
		/* Some captures start their clock at 0. */
		payload.time += got > 0;
		*rc = got > 0 ? feed_payload(sender, &payload, records, error) : 0;
		return got;
	}
	if (sender->pace.kind == PACE_RECORDED)
		return error_set(error, EINVAL, "--rate recorded needs a capture");
	ssize_t got = reader_read(reader, sender->records, sender->chunk_records, error);
	if (got > 0)
		*rc = sender->feed != NULL ? feed_records(sender, (size_t)got, error)
					   : call_router(sender, (size_t)got, error);
	return got;
}

/* A file that cannot be read is reported and counted, and the others still go. */
static int send_file(struct sender *sender, int index, struct error *error)
{
	const char *path = sender->cli->arguments[index];
	struct reader *reader = NULL;
	uint64_t before = sender->sent;
	int rc = 0;
	sender->pace.last_at = 0;
	ssize_t got = reader_open(path, sender->transform->in_layout, &sender->read_options,
				  &reader, error);
	while (reader != NULL && rc == 0 && (got = send_some(sender, reader, &rc, error)) > 0) {
		double share = reader_progress(reader);
		share = share < 0 ? share : (index + share) / sender->cli->argument_count;
		if (sender->sent > 0) /* Or there may be no daemon. */
			progress_update(&sender->progress, sender->sent, share);
	}
	if (reader != NULL)
		sender->empty_rows += reader_empty_rows(reader);
	reader_close(reader);
	if (rc == 0 && got >= 0)
		return 0;
	progress_finish(&sender->progress);
	if (rc != 0) {
		error_prefix(error, "%s, after %" PRIu64 " records", path, sender->sent - before);
		return rc;
	}
	log_error("%s (%" PRIu64 " of its records were sent)", error->text, sender->sent - before);
	sender->bad_files++;
	return 0;
}

static int send_files(struct sender *sender, struct error *error)
{
	int files = sender->cli->argument_count;
	int rc = 0;
	progress_start(&sender->progress,
		       sender->recorder == NULL || !recorder_is_terminal(sender->recorder));
	for (int i = 0; i < files && rc == 0; i++)
		rc = send_file(sender, i, error);
	if (rc == 0 && sender->feed != NULL)
		rc = sender->feed->ops->close(sender->feed, error);
	double seconds = progress_finish(&sender->progress);
	/* Bad files alone do not replace an existing output with an empty one. */
	if (rc == 0 && sender->recorder != NULL && (sender->sent > 0 || sender->bad_files == 0))
		rc = recorder_commit(sender->recorder, error);
	if (rc == 0 && sender->bad_files > 0)
		return error_set(error, EIO, "%d of %d files could not be sent in full",
				 sender->bad_files, files);
	if (rc == 0)
		log_info("sent %" PRIu64 " records in %.2f s%s", sender->sent, seconds,
			 file_options_skipped(sender->empty_rows).text);
	return rc;
}

static enum exit_status run(const struct cli *cli)
{
	struct sender sender = {.cli = cli};
	struct error error;
	int rc = open_sender(&sender, &error);
	if (rc == 0)
		rc = send_files(&sender, &error);
	if (sender.feed != NULL)
		sender.feed->ops->destroy(sender.feed);
	structpipe_client_destroy(sender.client);
	recorder_close(sender.recorder);
	peer_finish(&sender.peer);
	transform_destroy(sender.transform);
	free(sender.records);
	free(sender.payload);
	free(sender.results);
	return rc == 0 ? STATUS_DONE : cli_fail_by_code(rc, &error);
}

const struct cli_command command_send = {
	.name = "send",
	.arguments = "FILE...",
	.min_arguments = 1,
	.max_arguments = INT_MAX,
	.summary = "Send files of records to a daemon",
	.details =
		"Give it the daemon's settings. A FILE is raw records, .npy, .csv or a capture; -\n"
		"is a pipe. It exits 0 only when everything has been handed over. A router sends\n"
		"the results back. To UDP, a capture goes at its recorded pace by default, and\n"
		"other files at 10,000 datagrams a second.",
	.examples = "structpipe send particles.npy\n"
		    "structpipe send -c structpipe.conf rejects/*.bin\n"
		    "structpipe send -c lidar.conf drive.pcap --port 2368\n"
		    "structpipe send --set input.socket=router in.csv --output out.csv",
	.options =
		{
			READ_OPTIONS,
			PEER_OPTIONS,
			{"topic", "TEXT", "the first frame of every message"},
			{"key", "FIELD",
			 "to NATS, spread the records by this; by default the first step's"},
			{"partition", "K", "to NATS, send everything to this partition"},
			{"records", "N",
			 "the most records in a message; 1 MiB's worth, or a packet's"},
			{"rate", "RATE", "records a second; or recorded, for a capture; or max"},
			{"timeout", "TIME",
			 "give up on a daemon that takes nothing for this long (30s)"},
			{"output", "FILE", "for a router's results; standard output by default"},
			WRITE_OPTIONS,
		},
	.run = run,
};
