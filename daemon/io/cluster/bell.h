/* A lock, and a way for one thread to sleep until another has changed what it guards. */
#pragma once

#include <pthread.h>

#include "base/clock.h"

struct bell {
	pthread_mutex_t lock;
	pthread_cond_t rung;
};

static inline void bell_init(struct bell *bell)
{
	pthread_mutex_init(&bell->lock, NULL);
	pthread_cond_init(&bell->rung, NULL);
}

static inline void bell_finish(struct bell *bell)
{
	pthread_cond_destroy(&bell->rung);
	pthread_mutex_destroy(&bell->lock);
}

static inline void bell_lock(struct bell *bell)
{
	pthread_mutex_lock(&bell->lock);
}

static inline void bell_unlock(struct bell *bell)
{
	pthread_mutex_unlock(&bell->lock);
}

/* With the lock. */
static inline void bell_wait(struct bell *bell, unsigned ms)
{
	uint64_t end = clock_wall() + ms * NS_PER_MS;
	pthread_cond_timedwait(
		&bell->rung, &bell->lock,
		&(struct timespec){(time_t)(end / NS_PER_S), (long)(end % NS_PER_S)});
}

/* Without it. */
static inline void bell_ring(struct bell *bell)
{
	bell_lock(bell);
	pthread_cond_signal(&bell->rung);
	bell_unlock(bell);
}
