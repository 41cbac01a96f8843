#include "proto/sender.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "proto/support.h"

#define SETTLE_MS 50

/* What libzmq hands back, on any thread, when it is done with a payload. */
struct loan {
	/* Stored last and loaded first, because libzmq's own ordering is invisible to tools. */
	atomic_size_t *_Atomic held;
	void (*release)(void *context);
	void *context;
};

static bool publishes(const struct sender *sender)
{
	return sender->options.pattern == STRUCTPIPE_PUB_SUB;
}

int sender_init(struct sender *sender, const struct structpipe_producer_options *options,
		const char *announcement, struct structpipe_error *error)
{
	sender->options = *options;
	wire_encode_fingerprint(options->fingerprint, sender->fingerprint);
	size_t connects = support_list_length(options->connect);
	size_t binds = support_list_length(options->bind);
	int rc = port_context_init(&sender->context, connects + binds, &options->curve, error);
	if (rc == 0)
		rc = port_open(&sender->port, &sender->context,
			       publishes(sender) ? ZMQ_XPUB : ZMQ_PUSH, options->queue,
			       RECEIVERS_EVENTS, error);
	if (rc < 0)
		return rc;
	if (port_announce(sender->port.socket, announcement) < 0)
		return support_no_memory(error);
	if (publishes(sender))
		port_set(&sender->port, ZMQ_XPUB_NODROP, 1);
	/* A lone endpoint's queue waits for its receiver. Among several, an absent one gets none.
	 */
	sender->receivers.drop_queues = publishes(sender) || binds > 0 || connects > 1;
	port_set(&sender->port, ZMQ_IMMEDIATE, sender->receivers.drop_queues);
	return port_join(&sender->port, &sender->context, options->connect, options->bind, error);
}

void sender_finish(struct sender *sender)
{
	port_close(&sender->port);
	port_context_finish(&sender->context);
	receivers_finish(&sender->receivers);
	free(sender->frames);
	for (size_t i = 0; i < sender->subscription_count; i++)
		free((void *)sender->subscriptions[i].data);
	free(sender->subscriptions);
}

int sender_set_frames(struct sender *sender, const struct structpipe_frame *frames, size_t count,
		      struct structpipe_error *error)
{
	size_t size = count * sizeof(*frames);
	for (size_t i = 0; i < count; i++)
		size += frames[i].size;
	struct structpipe_frame *copies = malloc(MAX(size, 1));
	if (copies == NULL)
		return support_no_memory(error);
	char *bytes = (char *)(copies + count);
	for (size_t i = 0; i < count; i++) {
		copies[i] = (struct structpipe_frame){bytes, frames[i].size};
		if (frames[i].size > 0)
			bytes = mempcpy(bytes, frames[i].data, frames[i].size);
	}
	free(sender->frames);
	sender->frames = copies;
	sender->frame_count = count;
	return 0;
}

static bool begins_with(struct structpipe_frame frame, struct structpipe_frame prefix)
{
	return frame.size >= prefix.size && memcmp(frame.data, prefix.data, prefix.size) == 0;
}

/* Without memory it is forgotten, and the publisher waits as if it had not come. */
static void add_subscription(struct sender *sender, struct structpipe_frame prefix)
{
	struct structpipe_frame *list =
		reallocarray(sender->subscriptions, sender->subscription_count + 1, sizeof(*list));
	if (list == NULL)
		return;
	sender->subscriptions = list;
	void *copy = malloc(prefix.size + 1);
	if (copy == NULL)
		return;
	if (sender->subscription_count == 0)
		sender->settled_ms = support_deadline(SETTLE_MS);
	list[sender->subscription_count++] =
		(struct structpipe_frame){memcpy(copy, prefix.data, prefix.size), prefix.size};
}

static void remove_subscription(struct sender *sender, struct structpipe_frame prefix)
{
	for (size_t i = 0; i < sender->subscription_count; i++) {
		struct structpipe_frame *known = &sender->subscriptions[i];
		if (known->size == prefix.size && begins_with(*known, prefix)) {
			free((void *)known->data);
			*known = sender->subscriptions[--sender->subscription_count];
			return;
		}
	}
}

static void read_subscriptions(struct sender *sender)
{
	zmq_msg_t note;
	zmq_msg_init(&note);
	for (int size; (size = zmq_msg_recv(&note, sender->port.socket, ZMQ_DONTWAIT)) >= 0;) {
		const uint8_t *bytes = zmq_msg_data(&note);
		if (size > 0 && bytes[0] <= 1)
			(bytes[0] == 1 ? add_subscription : remove_subscription)(
				sender, (struct structpipe_frame){bytes + 1, (size_t)size - 1});
	}
	zmq_msg_close(&note);
}

void sender_update(struct sender *sender)
{
	sender->updated_ms = support_now_ms();
	bool holding = sender->held > 0;
	receivers_update(&sender->receivers, &sender->port, sender->busy);
	sender->busy = holding;
	if (sender->messages == 0)
		sender->receivers.doubtful = 0;
	if (publishes(sender))
		read_subscriptions(sender);
}

static void on_returned(void *data, void *hint)
{
	(void)data;
	struct loan *loan = hint;
	atomic_size_t *held = loan->held;
	if (loan->release != NULL)
		loan->release(loan->context);
	--*held;
	free(loan);
}

static size_t payload_position(const struct sender *sender)
{
	if (sender->options.fixed_payload)
		return sender->options.payload_frame;
	return sender->frame_count + (sender->options.fingerprint != 0);
}

/* Frames other than the payload are the user's, then any padding, then the fingerprint. */
static size_t count_other_frames(const struct sender *sender)
{
	size_t before = sender->options.fixed_payload ? sender->options.payload_frame : 0;
	return MAX(sender->frame_count, before) + (sender->options.fingerprint != 0);
}

static struct structpipe_frame other_frame(const struct sender *sender, size_t index)
{
	if (index < sender->frame_count)
		return sender->frames[index];
	if (sender->options.fingerprint != 0 && index + 1 == count_other_frames(sender))
		return (struct structpipe_frame){sender->fingerprint, sizeof(sender->fingerprint)};
	return (struct structpipe_frame){"", 0};
}

static int send_payload(struct sender *sender, zmq_msg_t *payload, int flags)
{
	while (zmq_msg_send(payload, sender->port.socket, flags) < 0)
		if (errno != EINTR)
			return -errno;
	return 0;
}

static bool is_awaited(const struct sender *sender, zmq_msg_t *payload)
{
	if (!sender->strict)
		return sender->subscription_count > 0;
	struct structpipe_frame first = {zmq_msg_data(payload), zmq_msg_size(payload)};
	if (payload_position(sender) > 0)
		first = other_frame(sender, 0);
	for (size_t i = 0; i < sender->subscription_count; i++)
		if (begins_with(first, sender->subscriptions[i]))
			return true;
	return false;
}

/* Only a first frame is ever refused for want of room. */
static int try_send(struct sender *sender, zmq_msg_t *payload)
{
	/* An update makes several system calls, which a run of small messages shares. */
	int64_t now = support_now_ms();
	if (now != sender->updated_ms)
		sender_update(sender);
	if (publishes(sender) && (!is_awaited(sender, payload) || now < sender->settled_ms))
		return -EAGAIN;
	size_t last = count_other_frames(sender);
	size_t position = payload_position(sender);
	int rc = 0;
	for (size_t i = 0; i <= last && rc == 0; i++) {
		int flags = (i == 0 ? ZMQ_DONTWAIT : 0) | (i < last ? ZMQ_SNDMORE : 0);
		struct structpipe_frame frame = other_frame(sender, i - (i > position));
		rc = i == position ? send_payload(sender, payload, flags)
				   : port_send(&sender->port, frame.data, frame.size, flags);
	}
	return rc;
}

static const char *why_stuck(const struct sender *sender)
{
	if (sender->receivers.refused)
		return PORT_HANDSHAKE_HINT;
	if (sender->receivers.count == 0)
		return "no receiver is connected";
	if (publishes(sender) && sender->subscription_count == 0)
		return "nobody has subscribed";
	return "the receiver is not reading";
}

static int send_or_wait(struct sender *sender, zmq_msg_t *payload, bool wait,
			struct structpipe_error *error)
{
	int64_t deadline = support_deadline(sender->options.timeout_ms);
	int rc;
	while ((rc = try_send(sender, payload)) == -EAGAIN && wait) {
		if (support_now_ms() >= deadline) {
			bool unwanted =
				sender->subscription_count > 0 && !is_awaited(sender, payload);
			return support_fail(error, ETIMEDOUT, "could not send for %d ms: %s",
					    sender->options.timeout_ms,
					    unwanted ? "no subscriber wants this topic"
						     : why_stuck(sender));
		}
		/* A publisher always claims to have room, so it has to be tried again and again. */
		zmq_pollitem_t item = {sender->port.socket,
				       .events = publishes(sender) ? ZMQ_POLLIN : ZMQ_POLLOUT};
		if (zmq_poll(&item, 1, publishes(sender) ? 1 : 20) < 0)
			return support_interrupted(error);
	}
	return rc < 0 ? support_fail(error, -rc, "cannot send: %s", zmq_strerror(-rc)) : 0;
}

int sender_send(struct sender *sender, const struct sender_payload *payload, bool wait,
		struct structpipe_error *error)
{
	struct loan *loan = malloc(sizeof(*loan));
	zmq_msg_t message;
	void *data = (void *)(payload->size > 0 ? payload->data : "");
	if (loan == NULL ||
	    zmq_msg_init_data(&message, data, payload->size, on_returned, loan) != 0) {
		free(loan);
		return support_no_memory(error);
	}
	*loan = (struct loan){NULL, payload->release, payload->context};
	/* This second reference keeps the loan ours until we know whether the message went. */
	zmq_msg_t reference;
	zmq_msg_init(&reference);
	zmq_msg_copy(&reference, &message);

	int rc = send_or_wait(sender, &message, wait, error);
	if (rc == 0) {
		sender->messages++;
		sender->busy = true;
	} else {
		loan->release = NULL;
	}
	sender->held++;
	loan->held = &sender->held;
	zmq_msg_close(&message);
	zmq_msg_close(&reference);
	return rc;
}

static int await_flush(struct sender *sender, struct structpipe_error *error)
{
	size_t held = SIZE_MAX, unread = 0;
	for (int64_t deadline = 0;; poll(NULL, 0, 1)) {
		size_t now_held = sender->held;
		sender_update(sender);
		/* libzmq frees a departed receiver's queue only when the socket is used. */
		zmq_poll(&(zmq_pollitem_t){sender->port.socket, .events = ZMQ_POLLOUT}, 1, 0);
		if (now_held == 0 && sender->receivers.unread == 0)
			return 0;
		if (now_held != held || sender->receivers.unread != unread) {
			held = now_held;
			/* Failed handshakes move bytes too, and are no progress. */
			unread = sender->receivers.unread;
			if (deadline == 0 || !sender->receivers.refused)
				deadline = support_deadline(sender->options.timeout_ms);
		}
		if (support_now_ms() >= deadline)
			return support_fail(
				error, ETIMEDOUT,
				"records are undelivered after %d ms, in %zu or more messages: %s",
				sender->options.timeout_ms, MAX(held, 1), why_stuck(sender));
	}
}

int sender_deliver(struct sender *sender, struct structpipe_error *error)
{
	if (sender->messages == 0)
		return 0;
	int rc = await_flush(sender, error);
	if (rc < 0)
		return rc;
	/* Frames after the last payload may still be with libzmq. */
	port_set(&sender->port, ZMQ_LINGER, sender->options.timeout_ms);
	port_close(&sender->port);
	port_context_finish(&sender->context);
	if (receivers_confirm(&sender->receivers, support_deadline(sender->options.timeout_ms)) > 0)
		return support_fail(error, ETIMEDOUT,
				    "records may be undelivered: a receiver has not read the last "
				    "of them after %d ms",
				    sender->options.timeout_ms);
	if (sender->receivers.doubtful > 0)
		return support_fail(error, ECONNRESET,
				    "records may be lost: a receiver left while some were on their "
				    "way to it");
	return 0;
}
