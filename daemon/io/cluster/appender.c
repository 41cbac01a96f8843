#include "io/cluster/appender.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "io/cluster/bell.h"

#define ROUND_BYTES (4 * MIB)
#define IDLE_MS 500

/* The results of one chunk. */
struct parcel {
	struct parcel *_Atomic next;
	uint64_t place, first;
	size_t header, count;
	size_t stored; /* Records. */
	unsigned char bytes[];
};

struct appender {
	struct appender_config config;
	struct mark end; /* The loop's. */
	atomic_bool stop;
	atomic_int failure;
	pthread_t thread;

	struct bell bell;
	/* Under its lock. Only the thread removes parcels, and changes what is held. */
	struct parcel *first, *last;
	struct mark held;
	bool has_ended;

	/* The thread's. */
	struct topic *topic;
	uint64_t sequence; /* Of the topic's last entry, if it knows the tail. */
	bool knows_tail;
	uint64_t run_end; /* The sequence that the end of the last run was to have, or 0. */
	struct error error;
};

/* What one append sends. */
struct round {
	unsigned char *bytes;
	size_t size, count;
	struct entry entries[BROKER_LONGEST_RUN];
	struct mark end;
};

static bool is_before(struct mark left, struct mark right)
{
	return left.place != right.place ? left.place < right.place : left.records < right.records;
}

static size_t size_of(const struct appender *self, const struct parcel *parcel)
{
	return sizeof(*parcel) + parcel->header + parcel->count * self->config.record_size;
}

/* Lets go of what lies before the mark, and returns its records. */
static size_t hold(struct appender *self, struct mark mark)
{
	size_t records = 0;
	bell_lock(&self->bell);
	self->held = mark;
	for (struct parcel *parcel;
	     (parcel = self->first) != NULL && parcel->place <= mark.place;) {
		uint64_t known = mark.records - MIN(mark.records, parcel->first);
		size_t stored =
			parcel->place < mark.place ? parcel->count : MIN(known, parcel->count);
		records += stored - parcel->stored;
		parcel->stored = stored;
		if (stored < parcel->count)
			break;
		self->first = parcel->next;
		self->config.totals->bytes -= size_of(self, parcel);
		free(parcel);
	}
	self->config.totals->records -= records;
	bell_unlock(&self->bell);
	uv_async_send(self->config.wake);
	return records;
}

static bool read_label(const char *label, struct mark *mark, uint64_t *epoch)
{
	uint64_t *const numbers[] = {&mark->writer, epoch, &mark->place, &mark->records};
	for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
		char *end = NULL;
		*numbers[i] = strtoull(label, &end, 10);
		if (end == label)
			return false;
		label = end;
	}
	return true;
}

/* A stranger's entry that takes one place in a run lets the rest of the run in after it. */
static int check_broken_run(struct appender *self, uint64_t last)
{
	const struct broker_ops *ops = self->config.broker->ops;
	for (uint64_t at = self->sequence + 1; at < self->run_end && at < last; at++) {
		struct entry entry = {0};
		int rc = ops->get(self->topic, at, &entry, &self->error);
		if (rc == -ENOENT)
			continue;
		if (rc != 0)
			return rc;
		ops->release(&entry);
		struct mark mark;
		if (!read_label(entry.label, &mark, &(uint64_t){0}) ||
		    mark.writer != self->held.writer)
			return error_set(
				&self->error, EINVAL,
				"something else has written to %s, and its message %" PRIu64
				" stands in the place of results, which are missing there; "
				"start a new group, with a subject of its own",
				self->topic->name, at);
	}
	return 0;
}

static int find_tail(struct appender *self)
{
	const struct broker_ops *ops = self->config.broker->ops;
	const char *name = self->topic->name;
	struct entry last = {0};
	int rc = ops->last(self->topic, &last, &self->error);
	if (rc != 0 && rc != -ENOENT)
		return rc;
	ops->release(&last);
	struct mark mark;
	uint64_t epoch = 0;
	bool has_written = self->held.place + self->held.records > 0;
	if (rc == -ENOENT || !read_label(last.label, &mark, &epoch) ||
	    mark.writer != self->held.writer) {
		if (rc == 0 && has_written)
			return error_set(&self->error, EBADMSG,
					 "something else has written to %s, whose results could "
					 "then not be told apart; give each group its own subject",
					 name);
		if (has_written)
			log_warning("%s no longer holds any earlier result, so those since the "
				    "checkpoint are written even if they were before",
				    name);
		else if (rc == 0 && self->config.epoch > 1)
			log_warning(
				"%s ends with a message that is not this group's, so any results "
				"that an earlier owner wrote before it are written again",
				name);
	} else if (epoch > self->config.epoch) {
		return error_set(&self->error, ECANCELED, "a later owner writes to %s", name);
	} else if (is_before(mark, self->held)) {
		return error_set(&self->error, EBADMSG,
				 "%s has lost results that the servers had acknowledged", name);
	} else if ((rc = check_broken_run(self, last.at.sequence)) != 0) {
		return rc;
	} else {
		self->config.totals->suppressed += hold(self, mark);
	}
	self->sequence = last.at.sequence;
	self->knows_tail = true;
	return 0;
}

/* Adds one entry, and moves *parcel and *done past what it has taken. */
static void fill_entry(const struct appender *self, struct round *round, struct parcel **parcel,
		       size_t *done)
{
	const size_t size = self->config.record_size;
	unsigned char *start = round->bytes + round->size;
	unsigned char *at = mempcpy(start, (*parcel)->bytes, (*parcel)->header);
	size_t room = (self->topic->most_bytes - (*parcel)->header) / size;
	do {
		const struct parcel *own = *parcel;
		size_t count = MIN(own->count - *done, room);
		at = mempcpy(at, own->bytes + own->header + *done * size, count * size);
		room -= count;
		*done += count;
		round->end = (struct mark){self->held.writer, own->place, own->first + *done};
		if (*done == own->count) {
			*parcel = own->next;
			*done = 0;
		}
	} while (self->config.joins && *parcel != NULL && room > 0);
	struct entry *entry = &round->entries[round->count++];
	*entry = (struct entry){start, .size = (size_t)(at - start)};
	snprintf(entry->label, sizeof(entry->label), "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64,
		 round->end.writer, self->config.epoch, round->end.place, round->end.records);
	round->size += entry->size;
}

/* If the first entry of a run is refused, the next may still be taken, after a rival's. That is
 * right only where every owner would make the same entries, which joining and windows spoil. */
static int fill_round(struct appender *self, struct parcel *parcel, struct round *round)
{
	bool runs = self->config.epoch != 0 && self->topic->takes_runs && !self->config.joins &&
		    parcel->place != 0;
	size_t done = parcel->stored;
	round->size = round->count = 0;
	do {
		if (parcel->header + self->config.record_size > self->topic->most_bytes)
			return error_set(&self->error, EINVAL,
					 "one record is larger than a message of %s can be; raise "
					 "the server's max_payload",
					 self->topic->name);
		fill_entry(self, round, &parcel, &done);
	} while (runs && parcel != NULL && round->count < BROKER_LONGEST_RUN &&
		 round->size < ROUND_BYTES);
	return 0;
}

static struct parcel *first_parcel(struct appender *self)
{
	bell_lock(&self->bell);
	struct parcel *first = self->first;
	bell_unlock(&self->bell);
	return first;
}

static int append_in_turn(struct appender *self, struct round *round)
{
	int rc = self->knows_tail ? 0 : find_tail(self);
	struct parcel *first = first_parcel(self);
	if (rc != 0 || first == NULL || (rc = fill_round(self, first, round)) != 0)
		return rc;
	self->run_end = self->sequence + round->count;
	rc = self->config.broker->ops->append_after(self->topic, &self->sequence, round->entries,
						    round->count, &self->error);
	self->knows_tail = rc == 0;
	if (rc == 0)
		hold(self, round->end);
	return rc == -ESTALE ? -EAGAIN : rc;
}

/* A repeat must be the same entry, so the round is filled once. */
static int append_anyhow(struct appender *self, struct retry *retry, struct round *round)
{
	int rc = fill_round(self, first_parcel(self), round);
	if (rc == 0)
		BROKER_TRY(retry, rc,
			   retry->broker->ops->append(self->topic, round->entries, &self->error),
			   &self->error);
	if (rc == 0)
		hold(self, round->end);
	return rc;
}

static int append_some(struct appender *self, struct retry *retry, struct round *round)
{
	int rc = 0;
	bell_lock(&self->bell);
	if (self->first == NULL && !self->stop)
		bell_wait(&self->bell, IDLE_MS);
	bool is_idle = self->first == NULL;
	bell_unlock(&self->bell);
	if (is_idle) {
		BROKER_TRY(retry, rc, retry->broker->ops->check(retry->broker, &self->error),
			   &self->error);
		return rc;
	}
	round->bytes = memory_resize(NULL, 1, ROUND_BYTES + self->topic->most_bytes);
	if (self->config.epoch == 0) {
		rc = append_anyhow(self, retry, round);
	} else {
		self->config.totals->suppressed += hold(self, self->held);
		BROKER_TRY(retry, rc, append_in_turn(self, round), &self->error);
	}
	free(round->bytes);
	return rc;
}

static void *run(void *argument)
{
	struct appender *self = argument;
	struct broker *broker = self->config.broker;
	struct retry retry = {broker, .stop = &self->stop};
	struct round *round = memory_alloc(1, sizeof(*round));
	int rc = 0;
	pthread_setname_np(pthread_self(), "appender");
	BROKER_TRY(
		&retry, rc,
		broker->ops->open_topic(broker, self->config.partition, &self->topic, &self->error),
		&self->error);
	while (rc == 0 && !self->stop)
		rc = append_some(self, &retry, round);
	free(round);
	broker_close_topic(self->topic);
	self->failure = self->stop ? 0 : rc == -ECANCELED ? -ESTALE : rc;
	bell_lock(&self->bell);
	self->has_ended = true;
	bell_unlock(&self->bell);
	hold(self, (struct mark){.place = UINT64_MAX});
	return NULL;
}

struct appender *appender_create(const struct appender_config *config)
{
	struct appender *self = memory_alloc(1, sizeof(*self));
	self->config = *config;
	self->end = self->held = config->start;
	bell_init(&self->bell);
	REQUIRE(pthread_create(&self->thread, NULL, run, self) == 0);
	return self;
}

void appender_stop(struct appender *appender)
{
	appender->stop = true;
	bell_ring(&appender->bell);
}

void appender_destroy(struct appender *appender)
{
	if (appender == NULL)
		return;
	appender_stop(appender);
	pthread_join(appender->thread, NULL);
	bell_finish(&appender->bell);
	free(appender);
}

void appender_add(struct appender *appender, uint64_t place, const void *bytes, size_t header,
		  size_t records)
{
	if (records == 0 && (appender->config.joins || place == appender->end.place))
		return;
	size_t size = header + records * appender->config.record_size;
	struct parcel *parcel = memory_resize(NULL, 1, sizeof(*parcel) + size);
	uint64_t first = place == appender->end.place ? appender->end.records : 0;
	*parcel = (struct parcel){.place = place, first, header, records};
	memcpy(parcel->bytes, bytes, size);
	appender->end = (struct mark){appender->end.writer, place, first + records};

	bell_lock(&appender->bell);
	bool was_idle = appender->first == NULL;
	if (appender->has_ended) {
		free(parcel);
	} else {
		if (was_idle)
			appender->first = parcel;
		else
			appender->last->next = parcel;
		appender->last = parcel;
		appender->config.totals->bytes += size_of(appender, parcel);
		appender->config.totals->records += records;
	}
	bell_unlock(&appender->bell);
	if (was_idle)
		bell_ring(&appender->bell);
}

struct mark appender_end(const struct appender *appender)
{
	return appender->end;
}

bool appender_has_stored(struct appender *appender, struct mark mark)
{
	bell_lock(&appender->bell);
	bool has_stored = !appender->has_ended && !is_before(appender->held, mark);
	bell_unlock(&appender->bell);
	return has_stored;
}

int appender_failure(const struct appender *appender, struct error *error)
{
	int rc = appender->failure;
	if (rc != 0)
		*error = appender->error;
	return rc;
}
