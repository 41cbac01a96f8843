/* A topic, as this folder sees it: a subject, and the stream that holds it. */
#pragma once

#include "io/nats/connection.h"

#define LABEL_HEADER "Structpipe-Mark"

/* Replies to several requests in a row, which one thread waits for. */
struct inbox {
	natsInbox *name;
	natsSubscription *subscription;
};

struct subject {
	struct topic topic; /* It takes runs if the stream holds nothing else. */
	struct connection *connection;
	char *stream;

	struct inbox acknowledgements;
	uint64_t published;

	/* A consumer that only this reader knows, and that the server forgets when it is unused. */
	struct inbox deliveries;
	char *consumer;
	uint64_t delivered;
	size_t awaited; /* Of the pull that is under way. */
	uint64_t pull_deadline, surveyed_at;
	struct stream_state {
		uint64_t first, last, messages;
		uint64_t leader; /* A hash of its name. */
	} surveyed;
};

static inline struct subject *subject_of(struct topic *topic)
{
	return CONTAINER_OF(topic, struct subject, topic);
}

/* Takes the name. */
struct subject *subject_create(struct broker *broker, struct connection *connection, char *name,
			       const char *stream, const json_t *config);
void subject_destroy(struct topic *topic);

int subject_survey(struct subject *self, struct stream_state *state, struct error *error);

/* Opening one that is open does nothing. With a suffix it takes a token more. */
int subject_open_inbox(struct subject *self, struct inbox *inbox, const char *suffix,
		       struct error *error);
void subject_close_inbox(struct subject *self, struct inbox *inbox);

/* Takes the message. */
struct entry subject_make_entry(natsMsg *message, struct cursor at);

/* The rest are broker_ops: in subject.c, */
int subject_last(struct topic *topic, struct entry *entry, struct error *error);
int subject_get(struct topic *topic, uint64_t sequence, struct entry *entry, struct error *error);
void subject_release(struct entry *entry);

/* in publish.c, */
int subject_append_after(struct topic *topic, uint64_t *after, const struct entry *entries,
			 size_t count, struct error *error);
int subject_append(struct topic *topic, struct entry *entry, struct error *error);

/* and in consume.c. */
int subject_find_start(struct topic *topic, enum start start, struct cursor *cursor,
		       struct error *error);
int subject_read(struct topic *topic, struct reading *reading, struct error *error);
