#include "io/zmq/buffer.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/handle.h"
#include "base/memory.h"

#define SMALLEST 64
#define CLASS_COUNT 11 /* Doubling up to 64 KiB. Larger buffers are malloc's to recycle. */
#define MAX_CACHED_BYTES (8 * MIB)

struct buffer_pool {
	struct buffer *cached[CLASS_COUNT];
	size_t cached_bytes;
	struct unsent unsent;
	struct unsent copied; /* Since the last loan. */
	void (*on_return)(void *context, const struct buffer *buffer);
	void *context;
	uv_async_t *wake;
	/* Shared with libzmq's threads, and kept off the loop's cache lines. */
	alignas(64) struct buffer *_Atomic returned;
	atomic_bool wants_wake;
};

/* The buffer that this thread is sending; libzmq letting go of it clears this. */
static _Thread_local struct buffer *on_loan;

static size_t class_of(size_t capacity)
{
	if (capacity <= SMALLEST)
		return 0;
	return (size_t)(__builtin_clzl(SMALLEST - 1) - __builtin_clzl(capacity - 1));
}

struct buffer_pool *buffer_pool_create(uv_loop_t *loop)
{
	struct buffer_pool *pool = memory_aligned(alignof(struct buffer_pool), sizeof(*pool));
	*pool = (struct buffer_pool){.wake = handle_async(loop, NULL, pool)};
	return pool;
}

void buffer_pool_destroy(struct buffer_pool *pool)
{
	if (pool == NULL)
		return;
	REQUIRE(buffer_pool_collect(pool, false).bytes == 0);
	for (size_t i = 0; i < CLASS_COUNT; i++) {
		for (struct buffer *buffer; (buffer = pool->cached[i]) != NULL;) {
			pool->cached[i] = buffer->next;
			free(buffer);
		}
	}
	handle_close(pool->wake);
	free(pool);
}

void buffer_pool_on_return(struct buffer_pool *pool,
			   void (*returned)(void *context, const struct buffer *buffer),
			   void *context)
{
	pool->on_return = returned;
	pool->context = context;
}

struct unsent buffer_pool_collect(struct buffer_pool *pool, bool wake)
{
	if (wake)
		pool->wants_wake = true;
	struct buffer *next =
		pool->returned != NULL ? atomic_exchange(&pool->returned, NULL) : NULL;
	for (struct buffer *buffer; (buffer = next) != NULL;) {
		next = buffer->next;
		pool->unsent.bytes -= buffer->charge;
		pool->unsent.records -= buffer->records;
		if (buffer->account != NULL)
			pool->on_return(pool->context, buffer);
		buffer_put(buffer);
	}
	return pool->unsent;
}

struct unsent buffer_pool_unsent(const struct buffer_pool *pool)
{
	return pool->unsent;
}

struct buffer *buffer_get(struct buffer_pool *pool, size_t capacity)
{
	size_t class = class_of(capacity);
	struct buffer *buffer = NULL;
	if (class < CLASS_COUNT) {
		capacity = (size_t)SMALLEST << class;
		buffer = pool->cached[class];
	}
	if (buffer != NULL) {
		pool->cached[class] = buffer->next;
		pool->cached_bytes -= sizeof(*buffer) + capacity;
	} else if ((buffer = malloc(sizeof(*buffer) + capacity)) == NULL) {
		return NULL;
	}
	*buffer = (struct buffer){.pool = pool, .capacity = capacity};
	return buffer;
}

struct buffer *buffer_fit(struct buffer *buffer)
{
	size_t class = class_of(buffer->size);
	if (buffer->size >= buffer->capacity / 2 || buffer->capacity == SMALLEST)
		return buffer;
	if (class >= CLASS_COUNT) {
		/* This gives back the tail without copying the rest. */
		struct buffer *cut = realloc(buffer, sizeof(*buffer) + buffer->size);
		if (cut == NULL)
			return buffer;
		cut->capacity = cut->size;
		return cut;
	}
	struct buffer *smaller = buffer_get(buffer->pool, buffer->size);
	if (smaller == NULL)
		return buffer;
	memcpy(smaller->data, buffer->data, buffer->size);
	smaller->size = buffer->size;
	smaller->records = buffer->records;
	buffer_put(buffer);
	return smaller;
}

static zmq_msg_t *wrapped_frame(struct buffer *buffer)
{
	return (zmq_msg_t *)buffer->data;
}

struct buffer *buffer_wrap(struct buffer_pool *pool, zmq_msg_t *frame)
{
	struct buffer *buffer = buffer_get(pool, sizeof(*frame));
	REQUIRE(buffer != NULL);
	buffer->wraps_frame = true;
	buffer->size = zmq_msg_size(frame);
	zmq_msg_init(wrapped_frame(buffer));
	zmq_msg_move(wrapped_frame(buffer), frame);
	return buffer;
}

void *buffer_bytes(struct buffer *buffer)
{
	return buffer->wraps_frame ? zmq_msg_data(wrapped_frame(buffer)) : buffer->data;
}

void buffer_put(struct buffer *buffer)
{
	if (buffer == NULL)
		return;
	if (buffer->wraps_frame)
		zmq_msg_close(wrapped_frame(buffer));
	struct buffer_pool *pool = buffer->pool;
	size_t class = class_of(buffer->capacity);
	if (class >= CLASS_COUNT || pool->cached_bytes > MAX_CACHED_BYTES) {
		free(buffer);
		return;
	}
	atomic_store_explicit(&buffer->next, pool->cached[class], memory_order_relaxed);
	pool->cached[class] = buffer;
	pool->cached_bytes += sizeof(*buffer) + buffer->capacity;
}

/* Any thread, and also for messages that libzmq drops. */
static void on_released(void *data UNUSED, void *hint)
{
	struct buffer *buffer = hint;
	if (buffer == on_loan) {
		on_loan = NULL;
		return;
	}
	/* Pairs with the store in buffer_begin_loan: libzmq's own ordering is invisible to tools.
	 */
	struct buffer *head = atomic_load_explicit(&buffer->next, memory_order_acquire);
	struct buffer_pool *pool = buffer->pool;
	do
		atomic_store_explicit(&buffer->next, head, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&pool->returned, &head, buffer));
	if (pool->wants_wake && atomic_exchange(&pool->wants_wake, false))
		uv_async_send(pool->wake);
}

void buffer_begin_loan(struct buffer *buffer, zmq_msg_t *frame)
{
	REQUIRE(zmq_msg_init_data(frame, buffer_bytes(buffer), buffer->size, on_released, buffer) ==
		0);
	on_loan = buffer;
	atomic_store_explicit(&buffer->next, NULL, memory_order_release);
}

bool buffer_end_loan(struct buffer *buffer)
{
	bool kept = on_loan == buffer;
	on_loan = NULL;
	if (kept) {
		buffer->charge += buffer->pool->copied.bytes;
		buffer->records += buffer->pool->copied.records;
		buffer->pool->copied = (struct unsent){0};
		buffer->pool->unsent.bytes += buffer->charge;
		buffer->pool->unsent.records += buffer->records;
	}
	return kept;
}

void buffer_note_copy(const struct buffer *buffer, size_t bytes)
{
	buffer->pool->copied.bytes += bytes;
	buffer->pool->copied.records += buffer->records;
}
