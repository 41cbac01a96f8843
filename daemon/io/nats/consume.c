/* Reading. The cursor is all that lasts: a consumer numbers its deliveries, and at the first one
 * that is missing or overdue a new consumer takes its place. So nothing is acknowledged. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "io/nats/subject.h"

#define PULL_MESSAGES 2048
#define PULL_NS NS_PER_S
#define PULL_GRACE_NS (2 * NS_PER_S)
#define PULL_ROOM (64 * KIB) /* Beyond the largest message. */
#define FORGOTTEN_NS (10 * NS_PER_S)
#define SURVEY_NS (2 * NS_PER_S)

int subject_find_start(struct topic *topic, enum start start, struct cursor *cursor,
		       struct error *error)
{
	struct stream_state state;
	int rc = subject_survey(subject_of(topic), &state, error);
	if (rc == 0)
		*cursor = (struct cursor){.sequence = start == START_NEW ? state.last
									 : MAX(state.first, 1) - 1};
	return rc;
}

static void drop_consumer(struct subject *self)
{
	subject_close_inbox(self, &self->deliveries);
	free(self->consumer);
	self->consumer = NULL;
	self->awaited = 0;
}

static int fail_for_gap(const struct subject *self, uint64_t first, uint64_t end,
			struct error *error)
{
	return error_set(error, EBADMSG,
			 "stream %s has discarded its messages %" PRIu64 " to %" PRIu64
			 ", and those of %s among them were still needed; raise its limits on "
			 "retention",
			 self->stream, first, end - 1, self->topic.name);
}

static int check_retained(struct subject *self, uint64_t after, struct stream_state *state,
			  struct error *error)
{
	int rc = subject_survey(self, state, error);
	if (rc == 0 && state->first > after + 1)
		return fail_for_gap(self, after + 1, state->first, error);
	if (rc == 0 && state->last < after)
		return error_set(error, EBADMSG,
				 "stream %s ends at message %" PRIu64 ", but %" PRIu64
				 " had been read; it has lost messages, or been made anew",
				 self->stream, state->last, after);
	return rc;
}

/* Where a stream holds other subjects too, the cursor of an idle one has to keep up with retention.
 * It moves only as far as the same leader had got at the survey before. */
static int survey(struct subject *self, struct cursor *cursor, bool is_idle, struct error *error)
{
	const struct stream_state before = self->surveyed;
	int found = 0;
	is_idle &= before.last > cursor->sequence;
	if (is_idle)
		found = connection_ask(self->connection, "STREAM.MSG.GET", self->stream,
				       json_pack("{sI ss}", "seq", (json_int_t)cursor->sequence + 1,
						 "next_by_subj", self->topic.name),
				       NULL, error);
	int rc = found != -ENOENT ? found : 0;
	if (rc != 0 || (rc = check_retained(self, cursor->sequence, &self->surveyed, error)) != 0)
		return rc;
	self->surveyed_at = clock_now();
	if (self->topic.takes_runs) {
		self->topic.lag = self->surveyed.last - cursor->sequence;
		if (found == -ENOENT)
			return fail_for_gap(self, cursor->sequence + 1, before.last + 1, error);
	} else if (found == -ENOENT && before.leader == self->surveyed.leader) {
		*cursor = (struct cursor){.sequence = before.last};
	}
	if (is_idle && found == 0) /* It is on a replica that has fallen behind. */
		drop_consumer(self);
	return 0;
}

static int create_consumer(struct subject *self, const struct cursor *cursor, struct error *error)
{
	int rc = check_retained(self, cursor->sequence, &self->surveyed, error);
	if (rc != 0)
		return rc;
	/* The entry at the cursor comes again, if there is a stamp to compare it by. */
	json_int_t first = (json_int_t)cursor->sequence + (cursor->stamp == 0);
	json_t *request = json_pack(
		"{ss s{ss sI ss ss sI si sb}}", "stream_name", self->stream, "config",
		"deliver_policy", "by_start_sequence", "opt_start_seq", first, "ack_policy", "none",
		"filter_subject", self->topic.name, "inactive_threshold", (json_int_t)FORGOTTEN_NS,
		"num_replicas", 1, "mem_storage", true);
	json_t *reply = NULL;
	rc = connection_ask(self->connection, "CONSUMER.CREATE", self->stream, request, &reply,
			    error);
	if (rc != 0)
		return rc;
	self->consumer = memory_printf("$JS.API.CONSUMER.MSG.NEXT.%s.%s", self->stream,
				       json_get_text(reply, "name"));
	self->delivered = 0;
	self->surveyed_at = clock_now();
	json_decref(reply);
	return 0;
}

static int pull(struct subject *self, const struct reading *reading, struct error *error)
{
	int rc = self->consumer == NULL ? create_consumer(self, &reading->cursor, error) : 0;
	if (rc != 0 || (rc = subject_open_inbox(self, &self->deliveries, "", error)) != 0)
		return rc;
	natsConnection *nats = self->connection->nats;
	char request[128];
	snprintf(request, sizeof(request),
		 "{\"batch\":%d,\"max_bytes\":%zu,\"expires\":%" PRIu64 "}", PULL_MESSAGES,
		 MAX(reading->bytes, (size_t)natsConnection_GetMaxPayload(nats) + PULL_ROOM),
		 PULL_NS);
	self->awaited = PULL_MESSAGES;
	self->pull_deadline = clock_now() + PULL_NS + PULL_GRACE_NS;
	return connection_check(self->connection,
				natsConnection_PublishRequestString(nats, self->consumer,
								    self->deliveries.name, request),
				self->topic.name, error);
}

struct delivery_note {
	uint64_t number, pending;
	struct cursor at;
};

/* $JS.ACK.[DOMAIN.ACCOUNT.]STREAM.CONSUMER.TRIES.SEQUENCE.NUMBER.STAMP.PENDING[.RANDOM] */
static bool read_note(const natsMsg *message, struct delivery_note *note)
{
	const char *at = natsMsg_GetReply(message);
	uint64_t numbers[12];
	size_t count = 0;
	for (; at != NULL && count < ARRAY_LENGTH(numbers); at = strchr(at, '.')) {
		at += count > 0;
		numbers[count++] = strtoull(at, NULL, 10);
	}
	if (count != 9 && count < 11)
		return false;
	const uint64_t *own = numbers + (count == 9 ? 5 : 7);
	*note = (struct delivery_note){own[1], own[3], {own[0], own[2]}};
	return true;
}

/* Takes the message. */
static int take_delivery(struct subject *self, struct reading *reading, natsMsg *message,
			 const struct delivery_note *note, struct error *error)
{
	struct cursor *cursor = &reading->cursor;
	int rc = 0;
	self->awaited--;
	self->pull_deadline = clock_now() + PULL_NS + PULL_GRACE_NS;
	if (note->number != ++self->delivered) {
		drop_consumer(self);
	} else if (note->at.sequence <= cursor->sequence) {
		if (note->at.sequence == cursor->sequence && cursor->stamp != 0 &&
		    cursor->stamp != note->at.stamp)
			rc = error_set(error, EBADMSG,
				       "message %" PRIu64 " of stream %s is not the one that was "
				       "read; the stream has been made anew",
				       cursor->sequence, self->stream);
	} else if (self->topic.takes_runs && note->at.sequence != cursor->sequence + 1) {
		rc = fail_for_gap(self, cursor->sequence + 1, note->at.sequence, error);
	} else {
		*cursor = note->at;
		self->topic.lag = note->pending;
		reading->entries[reading->count++] = subject_make_entry(message, note->at);
		return 0;
	}
	natsMsg_Destroy(message);
	return rc;
}

/* A pull ends with a status, unless it has had all its messages. */
static int take_status(struct subject *self, struct reading *reading, natsMsg *message,
		       struct error *error)
{
	const char *status = "";
	natsMsgHeader_Get(message, "Status", &status);
	bool was_empty = self->awaited == PULL_MESSAGES;
	bool has_expired = strcmp(status, "408") == 0;
	bool is_full = strcmp(status, "409") == 0 && !was_empty;
	natsMsg_Destroy(message);
	self->awaited = 0;
	if (!has_expired && !is_full)
		return error_set(error, EAGAIN, "%s: the server has ended our consumer",
				 self->topic.name);
	bool is_due = was_empty && clock_now() - self->surveyed_at >= SURVEY_NS;
	return is_due ? survey(self, &reading->cursor, true, error) : 0;
}

static int take_messages(struct subject *self, struct reading *reading, struct error *error)
{
	int rc = 0;
	for (uint64_t queued = 0; rc == 0 && self->awaited > 0 && reading->count < reading->most;) {
		natsSubscription *deliveries = self->deliveries.subscription;
		natsSubscription_QueuedMsgs(deliveries, &queued);
		if (queued == 0 && (reading->count > 0 || reading->wait_ms == 0))
			break;
		natsMsg *message = NULL;
		struct delivery_note note;
		natsStatus status =
			natsSubscription_NextMsg(&message, deliveries, MAX(reading->wait_ms, 1));
		if (status == NATS_TIMEOUT)
			break;
		if (status == NATS_NO_RESPONDERS && self->delivered > 0)
			drop_consumer(self); /* Forgotten, while the reader had no room. */
		else if (status != NATS_OK)
			rc = connection_check(self->connection, status, self->topic.name, error);
		else if (read_note(message, &note))
			rc = take_delivery(self, reading, message, &note, error);
		else
			rc = take_status(self, reading, message, error);
	}
	if (rc == 0 && self->awaited > 0 && clock_now() > self->pull_deadline)
		rc = connection_check(self->connection, NATS_TIMEOUT, self->topic.name, error);
	return rc;
}

int subject_read(struct topic *topic, struct reading *reading, struct error *error)
{
	struct subject *self = subject_of(topic);
	const struct cursor before = reading->cursor;
	reading->count = 0;
	if (reading->most == 0)
		return clock_now() - self->surveyed_at >= SURVEY_NS
			       ? survey(self, &reading->cursor, false, error)
			       : 0;
	int rc = self->awaited == 0 ? pull(self, reading, error)
				    : connection_require(self->connection, error);
	if (rc == 0)
		rc = take_messages(self, reading, error);
	/* What was skipped should be of other subjects, but may have been discarded. */
	if (rc == 0 && reading->count > 0 &&
	    reading->cursor.sequence - before.sequence > reading->count)
		rc = check_retained(self, before.sequence, &(struct stream_state){0}, error);
	if (rc == 0)
		return 0;
	while (reading->count > 0)
		subject_release(&reading->entries[--reading->count]);
	reading->cursor = before;
	drop_consumer(self);
	return rc;
}
