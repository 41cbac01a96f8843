/* What a cluster needs from a message broker: topics that keep their entries in order and can make
 * an append conditional, a few named values, and a way for members to hear each other.
 *
 * Calls block for a few seconds at most. Any thread may use a broker, and one at a time a topic.
 * Beside -EINVAL, which is final, they fail with:
 *   -EAGAIN   the servers are away, and a write may or may not have happened;
 *   -ESTALE   something else was appended first;
 *   -EBADMSG  something is missing or damaged, unless the server that said so is catching up. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/log.h"
#include "settings/settings.h"

#define BROKER_LONGEST_RUN 256 /* Entries in one read or append. */

/* Where reading goes on: after the entry with this sequence. */
struct cursor {
	uint64_t sequence;
	uint64_t stamp; /* Or 0. Tells that entry from one of a topic that was made anew. */
};

struct entry {
	const void *data;
	size_t size;
	struct cursor at;
	char label[96]; /* The writer's note on it, in printable ASCII; or empty. */
	void *handle;   /* For release. */
};

struct topic {
	struct broker *broker;
	char *name;
	size_t most_bytes; /* In an entry. */
	bool takes_runs;   /* A conditional append may have several entries. */
	uint64_t lag;      /* Entries after the cursor, as last heard. */
};

struct reading {
	struct cursor cursor;
	size_t bytes; /* To ask for at a time. */
	int wait_ms;  /* For the first entry. */
	size_t most;  /* With 0 it only looks after the lag and what is retained. */
	size_t count; /* Those that came, which the caller releases. */
	struct entry entries[BROKER_LONGEST_RUN];
};

struct broker_ops {
	/* Makes it if there is none. */
	int (*open_topic)(struct broker *self, unsigned partition, struct topic **topic,
			  struct error *error);
	void (*close_topic)(struct topic *topic);
	int (*find_start)(struct topic *topic, enum start start, struct cursor *cursor,
			  struct error *error);
	/* Moves the cursor, which it may do without an entry. */
	int (*read)(struct topic *topic, struct reading *reading, struct error *error);
	/* -ENOENT if there is none. The entry's sequence is then still one to append after. */
	int (*last)(struct topic *topic, struct entry *entry, struct error *error);
	/* Of a topic that takes runs. -ENOENT if it has been discarded. */
	int (*get)(struct topic *topic, uint64_t sequence, struct entry *entry,
		   struct error *error);
	/* Appends only if *after is still the last sequence, and moves it. On failure, some of the
	 * entries may be stored. */
	int (*append_after)(struct topic *topic, uint64_t *after, const struct entry *entries,
			    size_t count, struct error *error);
	/* Appends whatever is last, and sets the entry's sequence. A repeat with the same label is
	 * stored once. */
	int (*append)(struct topic *topic, struct entry *entry, struct error *error);
	void (*release)(struct entry *entry);

	/* The rest of these need it first. One thread at a time. */
	int (*open_group)(struct broker *self, const char *group, struct error *error);
	/* A topic of the group's that keeps only its last entry. A key is words with dots between.
	 */
	int (*open_value)(struct broker *self, const char *key, struct topic **topic,
			  struct error *error);
	/* The sequence of the oldest value under a key, which costs as much as reading it; and
	 * removing one. */
	int (*find_oldest)(struct broker *self, const char *key, uint64_t *sequence,
			   struct error *error);
	int (*remove)(struct broker *self, uint64_t sequence, struct error *error);
	/* To every member that is listening, the sender too. It may be lost. */
	void (*announce)(struct broker *self, const char *text);
	bool (*listen)(struct broker *self, int wait_ms, struct entry *entry);

	/* Fails if no server is connected. */
	int (*check)(struct broker *self, struct error *error);
	/* Calls that are under way end soon, and later ones at once. */
	void (*interrupt)(struct broker *self);
	/* Its topics have been closed. */
	void (*destroy)(struct broker *self);
};

struct broker {
	const struct broker_ops *ops;
	const char *section;
	pthread_mutex_t lock;
	/* Under the lock. */
	char trouble[400];
	unsigned waiting; /* Calls that are being repeated for it. */
	uint64_t logged_at;
};

/* It outlives the broker. */
struct broker_config {
	const char *section;
	const struct setting_list *servers;
	const struct broker_settings *settings;
};

/* Reads the secrets. It connects when it is first used. */
int broker_create(const struct broker_config *config, struct broker **broker, struct error *error);
void broker_destroy(struct broker *broker);
void broker_close_topic(struct topic *topic);

/* One thread's patience with a broker. Set the first two. */
struct retry {
	struct broker *broker;
	const atomic_bool *stop; /* Or NULL. */
	uint64_t deadline;       /* Or 0. */
	unsigned doubts;
	bool is_waiting;
};

/* Whether to repeat a call that gave *rc, after a pause. If not, *rc has become -ECANCELED after a
 * stop, or -EINVAL where the finding has lasted. */
bool broker_retry(struct retry *retry, int *rc, const struct error *error);

/* Repeats a call for as long as that says, and leaves its result in rc. */
#define BROKER_TRY(retry, rc, call, error)                                                         \
	do                                                                                         \
		(rc) = (call);                                                                     \
	while (broker_retry(retry, &(rc), error))

/* Why a call is being repeated, in text; or NULL. Never blocks. */
const char *broker_trouble(struct broker *broker, char *text, size_t size);

/* Makes the first so many topics, unless they exist. */
int broker_make_topics(struct retry *retry, unsigned count, struct error *error);

/* The patience of a daemon that is starting: some seconds, or none if no server is there. */
struct retry broker_first_try(struct broker *broker);
