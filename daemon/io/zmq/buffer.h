/* Result buffers. One is lent to libzmq without a copy, and counts as unsent until libzmq gives it
 * back, which is how the output is bounded in bytes. Loop thread only. */
#pragma once

#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <uv.h>
#include <zmq.h>

struct buffer_pool;

struct buffer {
	struct buffer *_Atomic next;
	struct buffer_pool *pool;
	size_t capacity;
	size_t size;    /* Bytes to send. */
	size_t records; /* How many they are. */
	size_t charge;  /* What its message counts for while it is lent. */
	void *account;  /* The lender's. */
	bool wraps_frame;
	alignas(16) unsigned char data[];
};

struct unsent {
	size_t bytes, records;
};

struct buffer_pool *buffer_pool_create(uv_loop_t *loop);

/* libzmq must hold no buffer any more. */
void buffer_pool_destroy(struct buffer_pool *pool);

/* Calls returned for each buffer that comes back with an account. */
void buffer_pool_on_return(struct buffer_pool *pool,
			   void (*returned)(void *context, const struct buffer *buffer),
			   void *context);

/* Takes back what libzmq is done with, and says what it still has. With wake, the next buffer
 * that comes back wakes the loop. */
struct unsent buffer_pool_collect(struct buffer_pool *pool, bool wake);

/* As of the last collection, plus what was lent since. */
struct unsent buffer_pool_unsent(const struct buffer_pool *pool);

/* NULL when out of memory. Small ones are recycled, so they cost no allocation. */
struct buffer *buffer_get(struct buffer_pool *pool, size_t capacity);

/* Takes a buffer from buffer_get, and returns its results in one of at most twice their size. */
struct buffer *buffer_fit(struct buffer *buffer);

/* A buffer whose bytes are those of frame, which it empties. */
struct buffer *buffer_wrap(struct buffer_pool *pool, zmq_msg_t *frame);

void *buffer_bytes(struct buffer *buffer);

/* Accepts NULL. */
void buffer_put(struct buffer *buffer);

/* Around the sending of one message: makes a frame of the buffer, and afterwards tells whether
 * libzmq kept it. If it let go during the send, the message reached nobody, and the buffer is still
 * the caller's. */
void buffer_begin_loan(struct buffer *buffer, zmq_msg_t *frame);
bool buffer_end_loan(struct buffer *buffer);

/* The buffer's results went as a copy of that many bytes, which count as unsent with the next loan.
 */
void buffer_note_copy(const struct buffer *buffer, size_t bytes);
