/* Memory that holds records, shared by counting its users. Loop thread only, but any thread may
 * read the bytes of one that is held for it. */
#pragma once

#include <stdalign.h>
#include <stddef.h>

struct buffer_pool;

struct buffer {
	unsigned char *data; /* In its storage, unless it stands for memory of a transport's. */
	size_t size;         /* Bytes in use. */
	size_t footprint;    /* Bytes that it keeps from other uses. */
	/* Or NULL. Gives a transport its memory back; the storage may say which. */
	void (*release)(struct buffer *buffer);

	struct buffer_pool *pool;
	struct buffer *next;
	size_t capacity;
	unsigned users;
	alignas(16) unsigned char storage[];
};

struct buffer_pool *buffer_pool_create(void);

/* Buffers that are still held stay valid, and the last one frees the pool. */
void buffer_pool_destroy(struct buffer_pool *pool);

/* With one user; NULL when out of memory. Small ones are recycled, and cost no allocation. */
struct buffer *buffer_get(struct buffer_pool *pool, size_t capacity);

/* Likewise, with these bytes in it. */
struct buffer *buffer_copy(struct buffer_pool *pool, const void *bytes, size_t size);

/* For its only user: returns the bytes in a buffer of at most twice their size. */
struct buffer *buffer_fit(struct buffer *buffer);

/* A buffer for some of another's bytes, which holds that one. */
struct buffer *buffer_share(struct buffer *whole, size_t offset, size_t size);

static inline struct buffer *buffer_hold(struct buffer *buffer)
{
	buffer->users++;
	return buffer;
}

/* Accepts NULL. */
void buffer_put(struct buffer *buffer);
