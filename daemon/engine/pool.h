/* Worker threads that share out work in parts, oldest work first. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct pool;

struct work {
	size_t parts;
	/* Runs once for each part. worker numbers the thread, from 0. */
	void (*run)(struct work *work, size_t part, size_t worker);
	/* Runs after the last part, on its thread, and may submit the same work again. */
	void (*done)(struct work *work);

	/* The pool's. */
	size_t started, finished;
	STAILQ_ENTRY(work) link;
};

/* With a guard_timeout above 0, the workers may call guard_run. Like a lack of memory, a lack of
 * threads ends the process. */
struct pool *pool_create(size_t threads, uint64_t guard_timeout);

/* Finishes the queued work first. */
void pool_destroy(struct pool *pool);

/* Any thread. */
void pool_submit(struct pool *pool, struct work *work);
