#include "io/udp/blocks.h"

#include <stdlib.h>

#include "base/memory.h"

bool block_pool_init(struct block_pool *pool, size_t count)
{
	*pool = (struct block_pool){memory_map(count * BLOCK_BYTES), count * BLOCK_BYTES,
				    .blocks = memory_alloc(count, sizeof(struct block))};
	pthread_mutex_init(&pool->lock, NULL);
	for (size_t i = count; pool->memory != NULL && i-- > 0;) {
		pool->blocks[i].bytes = pool->memory + i * BLOCK_BYTES;
		pool->blocks[i].next = pool->spare;
		pool->spare = &pool->blocks[i];
	}
	return pool->memory != NULL;
}

void block_pool_finish(struct block_pool *pool)
{
	pthread_mutex_destroy(&pool->lock);
	memory_unmap(pool->memory, pool->size);
	free(pool->blocks);
}

struct block *block_pool_take(struct block_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	struct block *block = pool->spare;
	if (block != NULL) {
		pool->spare = block->next;
		block->next = NULL;
		block->count = 0;
		block->users = 1;
	}
	pthread_mutex_unlock(&pool->lock);
	return block;
}

void block_pool_put(struct block_pool *pool, struct block *block)
{
	if (--block->users > 0)
		return;
	pthread_mutex_lock(&pool->lock);
	block->next = pool->spare;
	pool->spare = block;
	pthread_mutex_unlock(&pool->lock);
}
