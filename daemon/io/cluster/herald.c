#include "io/cluster/herald.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

#define LISTEN_MS 20
#define MOST_WAITING 1024
#define FAREWELL_NS (200 * NS_PER_MS)

/* When it is full, the oldest text gives way. */
struct texts {
	char *items[MOST_WAITING];
	size_t first, count;
};

struct herald {
	struct broker *broker;
	const struct input_settings *settings;
	uv_async_t *wake;
	pthread_t thread;
	atomic_bool is_set_up, stop, has_ended;
	atomic_int failure;
	struct error error;
	pthread_mutex_t lock;
	struct texts outgoing, heard; /* Under the lock. */
};

static char *pop(struct herald *self, struct texts *texts)
{
	pthread_mutex_lock(&self->lock);
	char *text = texts->count > 0 ? texts->items[texts->first++ % MOST_WAITING] : NULL;
	texts->count -= text != NULL;
	pthread_mutex_unlock(&self->lock);
	return text;
}

static void push(struct herald *self, struct texts *texts, size_t most, char *text)
{
	pthread_mutex_lock(&self->lock);
	for (; texts->count >= most; texts->count--)
		free(texts->items[texts->first++ % MOST_WAITING]);
	texts->items[(texts->first + texts->count++) % MOST_WAITING] = text;
	pthread_mutex_unlock(&self->lock);
}

static int set_up(struct herald *self, struct retry *retry, struct error *error)
{
	struct broker *broker = self->broker;
	int rc = 0;
	/* The topics come first, so that a wrong number of them leaves no group behind. */
	rc = broker_make_topics(retry, (unsigned)self->settings->broker.partitions, error);
	if (rc == 0)
		BROKER_TRY(retry, rc,
			   broker->ops->open_group(broker, self->settings->group.value, error),
			   error);
	self->is_set_up = rc == 0;
	return rc;
}

static void carry_beats(struct herald *self)
{
	const struct broker_ops *ops = self->broker->ops;
	for (char *text; (text = pop(self, &self->outgoing)) != NULL; free(text))
		ops->announce(self->broker, text);
	struct entry beat;
	if (self->stop || !ops->listen(self->broker, LISTEN_MS, &beat))
		return;
	push(self, &self->heard, MOST_WAITING,
	     memory_printf("%.*s", (int)beat.size, (const char *)beat.data));
	ops->release(&beat);
	uv_async_send(self->wake);
}

static void *run(void *argument)
{
	struct herald *self = argument;
	struct retry retry = {self->broker, .stop = &self->stop};
	pthread_setname_np(pthread_self(), "herald");
	int rc = self->is_set_up ? 0 : set_up(self, &retry, &self->error);
	for (bool is_last = false; rc == 0 && !is_last;) {
		is_last = self->stop;
		BROKER_TRY(&retry, rc, self->broker->ops->check(self->broker, &self->error),
			   &self->error);
		if (rc == 0)
			carry_beats(self);
	}
	self->failure = self->stop ? 0 : rc;
	self->has_ended = true;
	uv_async_send(self->wake);
	return NULL;
}

int herald_start(struct broker *broker, const struct input_settings *settings, uv_async_t *wake,
		 struct herald **herald, struct error *error)
{
	struct herald *self = memory_alloc(1, sizeof(*self));
	*self = (struct herald){broker, settings, .wake = wake};
	struct retry retry = broker_first_try(broker);
	int rc = set_up(self, &retry, error);
	if (rc != 0 && rc != -EAGAIN) {
		free(self);
		return rc;
	}
	pthread_mutex_init(&self->lock, NULL);
	REQUIRE(pthread_create(&self->thread, NULL, run, self) == 0);
	*herald = self;
	return 0;
}

void herald_destroy(struct herald *herald)
{
	if (herald == NULL)
		return;
	herald->stop = true;
	for (uint64_t start = clock_now(); !herald->has_ended && clock_now() - start < FAREWELL_NS;)
		usleep(1000);
	herald->broker->ops->interrupt(herald->broker);
	pthread_join(herald->thread, NULL);
	for (char *text; (text = herald_next(herald)) != NULL ||
			 (text = pop(herald, &herald->outgoing)) != NULL;)
		free(text);
	pthread_mutex_destroy(&herald->lock);
	free(herald);
}

/* Beats that had piled up would come back together, and make every other member seem dead. */
void herald_announce(struct herald *herald, char *text)
{
	push(herald, &herald->outgoing, 2, text);
}

char *herald_next(struct herald *herald)
{
	return pop(herald, &herald->heard);
}

int herald_failure(const struct herald *herald, struct error *error)
{
	int rc = herald->failure;
	if (rc != 0)
		*error = herald->error;
	return rc;
}
