/* The memory that datagrams are received into. A receiver fills one block after another, and the
 * loop reads behind it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/util.h"

#define BLOCK_BYTES MIB
#define BLOCK_DATAGRAMS 16384

/* Each starts where the one before ends. */
struct datagram {
	uint32_t size : 31;
	bool is_raw : 1; /* It is the payload as it came. Otherwise it is the records alone. */
};

struct block {
	uint8_t *bytes;
	/* The receiver writes a datagram before it counts it, and counts the last before it sets
	 * next. In the pool, next is the list of spare ones. */
	atomic_size_t count;
	struct block *_Atomic next;
	unsigned users; /* The loop's: each chunk, and 1 until it has read them all. */
	struct datagram datagrams[BLOCK_DATAGRAMS];
};

struct block_pool {
	uint8_t *memory; /* Whole pages. */
	size_t size;
	struct block *blocks;
	pthread_mutex_t lock;
	struct block
		*spare; /* The last to come back is the first to go, while it is in the cache. */
};

/* False when out of memory; finish it even then. */
bool block_pool_init(struct block_pool *pool, size_t count);
void block_pool_finish(struct block_pool *pool);

/* Any thread. An empty block with one user, or NULL. */
struct block *block_pool_take(struct block_pool *pool);

/* Loop thread only. Takes a user away. */
void block_pool_put(struct block_pool *pool, struct block *block);
