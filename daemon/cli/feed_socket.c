/* The feed of a pull or sub input. Such a daemon does not say what it rejects, so this compares
 * each message with what the daemon announces, and fails instead of sending it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/feed.h"
#include "cli/probe.h"
#include "flow/framing.h"
#include "io/zmq/fit.h"
#include "proto/producer.h"

struct socket_feed {
	struct feed feed;
	const struct cli *cli;
	struct peer peer;
	const struct layout *layout;
	int timeout_ms;
	const char *topic;   /* Or NULL. */
	size_t other_frames; /* Beside the payload. */
	size_t unit; /* What the producer takes for a record: a byte, where they are framed. */
	size_t daemon_record, daemon_limit;   /* In bytes; 0 if it has announced nothing. */
	struct structpipe_producer *producer; /* NULL until the first message. */
};

static struct socket_feed *feed_of(struct feed *self)
{
	return CONTAINER_OF(self, struct socket_feed, feed);
}

static int place_frames(struct socket_feed *feed, struct error *error)
{
	const struct input_settings *input = &feed->cli->settings.input;
	bool first_is_taken = input->payload_frame == 0 || input->params_frame == 0;
	if (feed->topic != NULL && first_is_taken)
		return error_set(error, EINVAL, "--topic needs frame 0, which is input.%s_frame",
				 input->payload_frame == 0 ? "payload" : "params");
	if (feed->topic == NULL && input->subscribe.count > 0 && !first_is_taken)
		feed->topic = input->subscribe.items[0].value;
	/* The topic, then empty frames up to the payload's place, and past that of the parameters.
	 */
	bool payload_is_earlier = input->payload_frame != SETTING_LAST_FRAME &&
				  input->payload_frame < input->params_frame;
	int count = MAX(feed->topic != NULL, input->params_frame + 1 - payload_is_earlier);
	feed->other_frames = (size_t)MAX(count, input->payload_frame);
	return 0;
}

static int compare(struct socket_feed *feed, const struct announcement *theirs, struct error *error)
{
	struct announcement ours;
	announcement_init(&ours, feed->layout, feed->cli->settings.input.payload_frame);
	struct error cause;
	enum fit fit = fit_compare(&ours, theirs, FIT_WE_WRITE, &cause);
	size_t here = announcement_payload(&ours, feed->other_frames + 1);
	size_t there = announcement_payload(theirs, feed->other_frames + 1);
	announcement_finish(&ours);
	if (fit != FIT_GOOD)
		return peer_mismatch("input", cause.text, error);
	if (here != there)
		return error_set(error, EPROTO,
				 "the daemon takes frame %zu for the records, not frame %zu: its "
				 "input.payload_frame is not that of these settings",
				 there, here);
	feed->daemon_record = theirs->size;
	if (feed->daemon_limit == 0 || theirs->max_message < feed->daemon_limit)
		feed->daemon_limit = theirs->max_message;
	return 0;
}

static int on_heard(void *context, const char *text, struct error *error)
{
	struct announcement theirs;
	int rc = announcement_parse(&theirs, text) ? compare(context, &theirs, error) : 0;
	announcement_finish(&theirs);
	return rc;
}

static int check_daemons(struct socket_feed *feed, struct error *error)
{
	if (feed->peer.curve.server_key == NULL)
		return probe_receivers(&feed->peer, feed->timeout_ms, on_heard, feed, error);
	char *text = peer_ask_announcement(feed->cli, "input", &feed->cli->settings.input.socket);
	if (text == NULL)
		log_info(
			"the layouts cannot be compared from here; the daemon logs any difference");
	int rc = text != NULL ? on_heard(feed, text, error) : 0;
	free(text);
	return rc;
}

static int open_producer(struct socket_feed *feed, struct error *error)
{
	const struct input_settings *input = &feed->cli->settings.input;
	char *announcement = NULL;
	if (input->socket.check_layout) {
		int rc = check_daemons(feed, error);
		if (rc != 0)
			return rc;
		announcement = announcement_write(feed->layout, input->payload_frame, 0, false);
	}
	/* No fingerprint: it would reach consumers as a frame that they may not expect. */
	const struct structpipe_producer_options options = {
		.connect = feed->peer.connect,
		.bind = feed->peer.bind,
		.record_size = feed->unit,
		.pattern = feed->peer.pattern,
		.timeout_ms = feed->timeout_ms,
		.fixed_payload = input->payload_frame != SETTING_LAST_FRAME,
		.payload_frame = (size_t)MAX(input->payload_frame, 0),
		.curve = feed->peer.curve,
	};
	const struct structpipe_frame frames[SETTINGS_MAX_FRAMES] = {
		{feed->topic, feed->topic != NULL ? strlen(feed->topic) : 0}};
	struct structpipe_error cause;
	int rc = producer_create_strict(&feed->producer, &options, announcement, &cause);
	free(announcement);
	if (rc == 0)
		rc = structpipe_producer_set_frames(feed->producer, frames, feed->other_frames,
						    &cause);
	return peer_check(rc, &cause, error);
}

static int send_message(struct feed *self, const struct captured *payload, size_t records,
			struct error *error)
{
	struct socket_feed *feed = feed_of(self);
	int rc = feed->producer == NULL ? open_producer(feed, error) : 0;
	if (rc != 0)
		return rc;
	size_t size = payload->size;
	if (feed->daemon_limit > 0 && size > feed->daemon_limit)
		return error_set(
			error, EMSGSIZE,
			"a message of %zu bytes is over the daemon's input.max_message, %s; "
			"lower --records",
			size, text_size(feed->daemon_limit).text);
	if (feed->daemon_record > 0 && records * feed->layout->size % feed->daemon_record != 0)
		return error_set(error, EPROTO,
				 "a message of %zu bytes is not a whole number of the daemon's "
				 "%zu-byte records",
				 size, feed->daemon_record);
	struct structpipe_error cause;
	rc = structpipe_producer_send(feed->producer, payload->bytes, size / feed->unit, NULL, NULL,
				      &cause);
	return peer_check(rc, &cause, error);
}

static int close_feed(struct feed *self, struct error *error)
{
	struct socket_feed *feed = feed_of(self);
	struct structpipe_error cause;
	int rc = structpipe_producer_close(feed->producer, &cause);
	feed->producer = NULL;
	return peer_check(rc, &cause, error);
}

static void destroy(struct feed *self)
{
	structpipe_producer_destroy(feed_of(self)->producer);
	peer_finish(&feed_of(self)->peer);
	free(feed_of(self));
}

int feed_open_socket(const struct feed_config *config, struct feed **feed, struct error *error)
{
	static const struct feed_ops ops = {send_message, close_feed, destroy};
	const struct input_settings *input = &config->cli->settings.input;
	struct framing framing = framing_of(input, config->layout->size);
	struct socket_feed *self = memory_alloc(1, sizeof(*self));
	*self = (struct socket_feed){
		.feed = {&ops, .usual_bytes = MIB, .most_bytes = SIZE_MAX},
		.cli = config->cli,
		.layout = config->layout,
		.timeout_ms = config->timeout_ms,
		.topic = cli_option(config->cli, "topic"),
		.unit = framing_is_plain(&framing) ? framing.record_size : 1,
	};
	*feed = &self->feed;
	int rc = peer_init(&self->peer, config->cli, &input->socket, error);
	return rc != 0 ? rc : place_frames(self, error);
}
