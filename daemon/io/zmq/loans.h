/* Buffers that are lent to libzmq without a copy. Each counts as unsent until libzmq gives it back,
 * which is how an output is bounded in bytes. Loop thread only. */
#pragma once

#include <stdbool.h>
#include <uv.h>
#include <zmq.h>

#include "flow/output.h"

struct loans;
struct loan;

/* returned, or NULL, runs for each loan that comes back with an account. */
struct loans *loans_create(uv_loop_t *loop,
			   void (*returned)(void *context, void *account, size_t bytes),
			   void *context);

/* libzmq must have given them all back. Accepts NULL. */
void loans_destroy(struct loans *loans);

/* Takes back what libzmq is done with, and says what it still has. With wake, the next buffer
 * that comes back wakes the loop. */
struct unsent loans_collect(struct loans *loans, bool wake);

/* As of the last collection, plus what was lent since. */
struct unsent loans_unsent(const struct loans *loans);

/* Around the sending of one message: makes a frame of the buffer's first size bytes, and afterwards
 * tells whether libzmq kept it. If it let go during the send, the message reached nobody. */
struct loan *loans_begin(struct loans *loans, struct buffer *buffer, size_t size, zmq_msg_t *frame);
bool loans_end(struct loan *loan, struct unsent charge, void *account);

/* Records went as a copy, which counts as unsent with the next loan. */
void loans_note_copy(struct loans *loans, struct unsent charge);
