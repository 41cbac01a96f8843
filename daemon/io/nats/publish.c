/* Appending, with the server as the judge of who comes next.
 *
 * A stream's last sequence is compared as each replica applies a message, so that is a true
 * compare-and-set, and a run can be under way at once. But a subject's last sequence is compared,
 * in servers before 2.10, only against what the leader has stored, so two writers can both pass.
 * There the message's id names its predecessor too, and de-duplication turns the second writer
 * away. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "io/nats/subject.h"

#define ACKNOWLEDGEMENT_MS 4000

static natsStatus set_condition(natsMsg *message, const struct topic *topic,
				const struct entry *entry, const uint64_t *after)
{
	char text[320];
	if (after == NULL) {
		snprintf(text, sizeof(text), "%s %s", topic->name, entry->label);
		return natsMsgHeader_Set(message, "Nats-Msg-Id", text);
	}
	snprintf(text, sizeof(text), "%" PRIu64, *after);
	if (topic->takes_runs)
		return natsMsgHeader_Set(message, "Nats-Expected-Last-Sequence", text);
	natsStatus status = natsMsgHeader_Set(message, "Nats-Expected-Last-Subject-Sequence", text);
	/* 0 is compared by every replica, and comes round again if retention empties the subject.
	 */
	if (status != NATS_OK || *after == 0)
		return status;
	snprintf(text, sizeof(text), "%s after %" PRIu64, topic->name, *after);
	return natsMsgHeader_Set(message, "Nats-Msg-Id", text);
}

static int publish(struct subject *self, const struct entry *entry, const uint64_t *after,
		   struct error *error)
{
	char reply[96];
	snprintf(reply, sizeof(reply), "%s.%" PRIu64, self->acknowledgements.name,
		 self->published++);
	natsMsg *message = NULL;
	natsStatus status =
		natsMsg_Create(&message, self->topic.name, reply, entry->data, (int)entry->size);
	if (status == NATS_OK && entry->label[0] != '\0')
		status = natsMsgHeader_Set(message, LABEL_HEADER, entry->label);
	if (status == NATS_OK)
		status = set_condition(message, &self->topic, entry, after);
	if (status == NATS_OK)
		status = natsConnection_PublishMsg(self->connection->nats, message);
	natsMsg_Destroy(message);
	return connection_check(self->connection, status, self->topic.name, error);
}

static int await(struct subject *self, uint64_t number, uint64_t *sequence, bool *is_repeat,
		 struct error *error)
{
	natsMsg *message = NULL;
	natsStatus status = natsSubscription_NextMsg(&message, self->acknowledgements.subscription,
						     ACKNOWLEDGEMENT_MS);
	int rc = connection_check(self->connection, status, self->topic.name, error);
	if (rc != 0)
		return rc;
	bool is_due = strtoull(strrchr(natsMsg_GetSubject(message), '.') + 1, NULL, 10) == number;
	json_t *reply = NULL;
	rc = connection_read_reply(message, self->topic.name, &reply, error);
	if (rc == 0 && (!is_due || json_get_number(reply, "seq") == 0))
		rc = error_set(error, EAGAIN, "%s: an acknowledgement is missing",
			       self->topic.name);
	if (rc == 0) {
		*sequence = (uint64_t)json_get_number(reply, "seq");
		*is_repeat = json_is_true(json_object_get(reply, "duplicate"));
	}
	json_decref(reply);
	return rc;
}

int subject_append_after(struct topic *topic, uint64_t *after, const struct entry *entries,
			 size_t count, struct error *error)
{
	struct subject *self = subject_of(topic);
	REQUIRE(count == 1 || topic->takes_runs);
	const uint64_t first = self->published;
	int rc = subject_open_inbox(self, &self->acknowledgements, ".*", error);
	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = publish(self, &entries[i], &(uint64_t){*after + i}, error);
	for (size_t i = 0; rc == 0 && i < count; i++) {
		uint64_t sequence = 0;
		bool is_repeat = false;
		rc = await(self, first + i, &sequence, &is_repeat, error);
		if (rc == 0 && is_repeat)
			rc = error_set(error, ESTALE, "%s: another writer came first", topic->name);
		*after = rc == 0 ? sequence : *after;
	}
	if (rc != 0) /* Late answers must not be taken for those to the next try. */
		subject_close_inbox(self, &self->acknowledgements);
	return rc;
}

int subject_append(struct topic *topic, struct entry *entry, struct error *error)
{
	struct subject *self = subject_of(topic);
	int rc = subject_open_inbox(self, &self->acknowledgements, ".*", error);
	if (rc == 0)
		rc = publish(self, entry, NULL, error);
	if (rc == 0)
		rc = await(self, self->published - 1, &entry->at.sequence, &(bool){false}, error);
	if (rc != 0)
		subject_close_inbox(self, &self->acknowledgements);
	return rc;
}
