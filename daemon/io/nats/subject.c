#include "io/nats/subject.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"

#define HEADER_ROOM 512 /* Headers count against the limits on a message. */

struct subject *subject_create(struct broker *broker, struct connection *connection, char *name,
			       const char *stream, const json_t *config)
{
	double most = (double)natsConnection_GetMaxPayload(connection->nats);
	if (json_get_number(config, "max_msg_size") > 0)
		most = MIN(most, json_get_number(config, "max_msg_size"));
	const json_t *subjects = json_object_get(config, "subjects");
	const char *first = json_string_value(json_array_get(subjects, 0));
	bool is_alone = json_array_size(subjects) == 1 && first != NULL &&
			strcmp(first, name) == 0 && json_object_get(config, "sources") == NULL;
	struct subject *self = memory_alloc(1, sizeof(*self));
	*self = (struct subject){
		{broker, name, (size_t)MAX(most - HEADER_ROOM, 0), .takes_runs = is_alone},
		connection,
		.stream = memory_strdup(stream),
	};
	return self;
}

void subject_destroy(struct topic *topic)
{
	struct subject *self = subject_of(topic);
	subject_close_inbox(self, &self->acknowledgements);
	subject_close_inbox(self, &self->deliveries);
	free(self->consumer);
	free(self->stream);
	free(topic->name);
	free(self);
}

int subject_survey(struct subject *self, struct stream_state *state, struct error *error)
{
	json_t *info = NULL;
	int rc = connection_ask(self->connection, "STREAM.INFO", self->stream, NULL, &info, error);
	if (rc != 0)
		return rc;
	const json_t *own = json_object_get(info, "state");
	const json_t *cluster = json_object_get(info, "cluster");
	const char *leader = json_get_text(cluster, "leader");
	*state = (struct stream_state){(uint64_t)json_get_number(own, "first_seq"),
				       (uint64_t)json_get_number(own, "last_seq"),
				       (uint64_t)json_get_number(own, "messages"),
				       text_hash(leader, strlen(leader))};
	/* Then any replica answers, however far behind it is. */
	if (json_object_get(cluster, "replicas") != NULL && leader[0] == '\0')
		rc = error_set(error, EAGAIN, "stream %s has no leader", self->stream);
	json_decref(info);
	return rc;
}

int subject_open_inbox(struct subject *self, struct inbox *inbox, const char *suffix,
		       struct error *error)
{
	int rc = connection_require(self->connection, error);
	if (rc != 0 || inbox->subscription != NULL)
		return rc;
	REQUIRE(natsInbox_Create(&inbox->name) == NATS_OK);
	char *pattern = memory_printf("%s%s", inbox->name, suffix);
	natsStatus status =
		natsConnection_SubscribeSync(&inbox->subscription, self->connection->nats, pattern);
	free(pattern);
	if (status == NATS_OK)
		status = natsSubscription_SetPendingLimits(inbox->subscription, -1, -1);
	if (status != NATS_OK)
		subject_close_inbox(self, inbox);
	return connection_check(self->connection, status, self->topic.name, error);
}

void subject_close_inbox(struct subject *self, struct inbox *inbox)
{
	connection_unsubscribe(self->connection, inbox->subscription);
	natsInbox_Destroy(inbox->name);
	*inbox = (struct inbox){0};
}

struct entry subject_make_entry(natsMsg *message, struct cursor at)
{
	const char *data = natsMsg_GetData(message);
	return (struct entry){data != NULL ? data : "", (size_t)natsMsg_GetDataLength(message), at,
			      .handle = message};
}

void subject_release(struct entry *entry)
{
	natsMsg_Destroy(entry->handle);
	entry->handle = NULL;
}

static struct entry make_stored_entry(natsMsg *message)
{
	struct entry entry = subject_make_entry(
		message, (struct cursor){.sequence = natsMsg_GetSequence(message)});
	const char *label = "";
	if (natsMsgHeader_Get(message, LABEL_HEADER, &label) == NATS_OK)
		snprintf(entry.label, sizeof(entry.label), "%s", label);
	return entry;
}

/* The survey comes first: what it found is then no newer than the message. */
int subject_last(struct topic *topic, struct entry *entry, struct error *error)
{
	struct subject *self = subject_of(topic);
	struct stream_state state = {0};
	int rc = topic->takes_runs ? subject_survey(self, &state, error)
				   : connection_require(self->connection, error);
	if (rc != 0)
		return rc;
	natsMsg *message = NULL;
	jsErrCode code = 0;
	natsStatus status = js_GetLastMsg(&message, self->connection->jetstream, self->stream,
					  topic->name, NULL, &code);
	*entry = (struct entry){.at.sequence = state.last};
	if ((int)code == JS_NO_MESSAGE && state.messages == 0)
		return error_set(error, ENOENT, "%s holds nothing", topic->name);
	if ((int)code != JS_NO_MESSAGE && status != NATS_OK)
		return connection_check(self->connection, status, topic->name, error);
	if (message == NULL || natsMsg_GetSequence(message) < state.last) {
		natsMsg_Destroy(message);
		return error_set(error, EBADMSG,
				 "the last message of %s has been deleted, so what it holds cannot "
				 "be told; purge its stream, or use a new subject",
				 topic->name);
	}
	*entry = make_stored_entry(message);
	return 0;
}

int subject_get(struct topic *topic, uint64_t sequence, struct entry *entry, struct error *error)
{
	struct subject *self = subject_of(topic);
	natsMsg *message = NULL;
	jsErrCode code = 0;
	natsStatus status = js_GetMsg(&message, self->connection->jetstream, self->stream, sequence,
				      NULL, &code);
	if ((int)code == JS_NO_MESSAGE)
		return error_set(error, ENOENT, "%s does not hold that message", topic->name);
	if (status == NATS_OK)
		*entry = make_stored_entry(message);
	return connection_check(self->connection, status, topic->name, error);
}
