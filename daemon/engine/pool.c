#include "engine/pool.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/guard.h"
#include "base/log.h"
#include "base/memory.h"

/* Transforms run on these stacks, so they get what a main thread has, whatever ulimit says. */
#define STACK_SIZE (8 * MIB)

struct worker {
	struct pool *pool;
	pthread_t thread;
	sem_t wake;
	struct worker *next_sleeper;
};

struct pool {
	pthread_mutex_t lock;
	STAILQ_HEAD(, work) queue;
	/* A stack, so that light load stays on the few threads whose caches are warm. */
	struct worker *sleepers;
	bool stopping;
	uint64_t guard_timeout;
	size_t count;
	struct worker workers[];
};

/* The pool whose done callback this thread is in: it is about to look for work anyway. */
static _Thread_local const struct pool *returning_to;

/* Unlocks the pool. */
static void wake_and_unlock(struct pool *pool, size_t wanted)
{
	struct worker *first = pool->sleepers;
	size_t taken = 0;
	for (; taken < wanted && pool->sleepers != NULL; taken++)
		pool->sleepers = pool->sleepers->next_sleeper;
	pthread_mutex_unlock(&pool->lock);
	while (taken-- > 0) {
		struct worker *worker = first;
		first = worker->next_sleeper;
		sem_post(&worker->wake);
	}
}

/* Called and returns with the lock held. */
static void run_one_part(struct pool *pool, size_t worker)
{
	struct work *work = STAILQ_FIRST(&pool->queue);
	size_t part = work->started++;
	if (work->started == work->parts)
		STAILQ_REMOVE_HEAD(&pool->queue, link);
	pthread_mutex_unlock(&pool->lock);
	work->run(work, part, worker);
	pthread_mutex_lock(&pool->lock);
	if (++work->finished < work->parts)
		return;
	pthread_mutex_unlock(&pool->lock);
	returning_to = pool;
	work->done(work);
	returning_to = NULL;
	pthread_mutex_lock(&pool->lock);
}

static void *run_worker(void *argument)
{
	struct worker *worker = argument;
	struct pool *pool = worker->pool;
	pthread_setname_np(pthread_self(), "worker");
	if (pool->guard_timeout > 0)
		guard_thread_init(pool->guard_timeout);

	pthread_mutex_lock(&pool->lock);
	while (!pool->stopping || !STAILQ_EMPTY(&pool->queue)) {
		if (!STAILQ_EMPTY(&pool->queue)) {
			run_one_part(pool, (size_t)(worker - pool->workers));
			continue;
		}
		worker->next_sleeper = pool->sleepers;
		pool->sleepers = worker;
		pthread_mutex_unlock(&pool->lock);
		while (sem_wait(&worker->wake) != 0)
			continue;
		pthread_mutex_lock(&pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);

	if (pool->guard_timeout > 0)
		guard_thread_finish();
	return NULL;
}

struct pool *pool_create(size_t threads, uint64_t guard_timeout)
{
	struct pool *pool = memory_alloc(1, sizeof(*pool) + threads * sizeof(pool->workers[0]));
	pthread_mutex_init(&pool->lock, NULL);
	STAILQ_INIT(&pool->queue);
	pool->guard_timeout = guard_timeout;
	pool->count = threads;

	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setguardsize(&attributes, MIB);
	for (struct worker *worker = pool->workers; worker < pool->workers + threads; worker++) {
		worker->pool = pool;
		sem_init(&worker->wake, 0, 0);
		int code = pthread_create(&worker->thread, &attributes, run_worker, worker);
		if (code != 0) {
			log_error("cannot start %zu worker threads: %s; lower engine.threads",
				  threads, strerror(code));
			log_flush();
			_exit(EXIT_FAILURE);
		}
	}
	pthread_attr_destroy(&attributes);
	return pool;
}

void pool_destroy(struct pool *pool)
{
	if (pool == NULL)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->stopping = true;
	wake_and_unlock(pool, pool->count);
	for (size_t i = 0; i < pool->count; i++)
		pthread_join(pool->workers[i].thread, NULL);
	for (size_t i = 0; i < pool->count; i++)
		sem_destroy(&pool->workers[i].wake);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

void pool_submit(struct pool *pool, struct work *work)
{
	REQUIRE(work->parts > 0);
	pthread_mutex_lock(&pool->lock);
	work->started = work->finished = 0;
	STAILQ_INSERT_TAIL(&pool->queue, work, link);
	wake_and_unlock(pool, work->parts - (returning_to == pool));
}
