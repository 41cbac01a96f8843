#include "flow/buffer.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define SMALLEST 64
#define CLASS_COUNT 11 /* Doubling up to 64 KiB. Larger buffers are malloc's to recycle. */
#define MAX_CACHED_BYTES (8 * MIB)
/* Large buffers start at a page, from where the kernel copies them to a file faster. */
#define LARGE (256 * KIB)
#define PAGE (4 * KIB)

struct buffer_pool {
	struct buffer *cached[CLASS_COUNT];
	size_t cached_bytes;
	size_t users; /* The owner, and each buffer that is out. */
};

static size_t class_of(size_t capacity)
{
	if (capacity <= SMALLEST)
		return 0;
	return (size_t)(__builtin_clzl(SMALLEST - 1) - __builtin_clzl(capacity - 1));
}

struct buffer_pool *buffer_pool_create(void)
{
	struct buffer_pool *pool = memory_alloc(1, sizeof(*pool));
	pool->users = 1;
	return pool;
}

void buffer_pool_destroy(struct buffer_pool *pool)
{
	if (--pool->users > 0)
		return;
	for (size_t i = 0; i < CLASS_COUNT; i++) {
		for (struct buffer *buffer; (buffer = pool->cached[i]) != NULL;) {
			pool->cached[i] = buffer->next;
			free(buffer);
		}
	}
	free(pool);
}

struct buffer *buffer_get(struct buffer_pool *pool, size_t capacity)
{
	size_t class = class_of(capacity);
	size_t slack = capacity >= LARGE ? PAGE : 0;
	struct buffer *buffer = NULL;
	if (class < CLASS_COUNT) {
		capacity = (size_t)SMALLEST << class;
		buffer = pool->cached[class];
	}
	if (buffer != NULL) {
		pool->cached[class] = buffer->next;
		pool->cached_bytes -= sizeof(*buffer) + capacity;
	} else if ((buffer = malloc(sizeof(*buffer) + slack + capacity)) == NULL) {
		return NULL;
	}
	*buffer = (struct buffer){
		.data = buffer->storage + (slack > 0 ? -(uintptr_t)buffer->storage % PAGE : 0),
		.footprint = capacity,
		.pool = pool,
		.capacity = capacity,
		.users = 1,
	};
	pool->users++;
	return buffer;
}

struct buffer *buffer_copy(struct buffer_pool *pool, const void *bytes, size_t size)
{
	struct buffer *buffer = buffer_get(pool, size);
	if (buffer != NULL && size > 0) {
		memcpy(buffer->data, bytes, size);
		buffer->size = size;
	}
	return buffer;
}

struct buffer *buffer_fit(struct buffer *buffer)
{
	if (buffer->size >= buffer->capacity / 2 || buffer->capacity == SMALLEST ||
	    buffer->release != NULL)
		return buffer;
	if (class_of(buffer->size) >= CLASS_COUNT) {
		/* This gives back the tail without copying the rest. */
		size_t offset = (size_t)(buffer->data - buffer->storage);
		struct buffer *cut = realloc(buffer, sizeof(*buffer) + offset + buffer->size);
		if (cut == NULL)
			return buffer;
		cut->data = cut->storage + offset;
		cut->capacity = cut->footprint = cut->size;
		return cut;
	}
	struct buffer *smaller = buffer_copy(buffer->pool, buffer->data, buffer->size);
	if (smaller == NULL)
		return buffer;
	buffer_put(buffer);
	return smaller;
}

static void put_whole(struct buffer *part)
{
	buffer_put(*(struct buffer **)part->storage);
}

struct buffer *buffer_share(struct buffer *whole, size_t offset, size_t size)
{
	struct buffer *part = buffer_get(whole->pool, sizeof(struct buffer *));
	REQUIRE(part != NULL);
	*(struct buffer **)part->storage = buffer_hold(whole);
	part->data = whole->data + offset;
	part->size = part->footprint = size;
	part->release = put_whole;
	return part;
}

void buffer_put(struct buffer *buffer)
{
	if (buffer == NULL || --buffer->users > 0)
		return;
	if (buffer->release != NULL)
		buffer->release(buffer);
	struct buffer_pool *pool = buffer->pool;
	size_t class = class_of(buffer->capacity);
	if (class >= CLASS_COUNT || pool->cached_bytes > MAX_CACHED_BYTES) {
		free(buffer);
	} else {
		buffer->next = pool->cached[class];
		pool->cached[class] = buffer;
		pool->cached_bytes += sizeof(*buffer) + buffer->capacity;
	}
	buffer_pool_destroy(pool);
}
