/* libuv handles on the heap. The loop frees one after it has closed, so whoever holds the pointer
 * may go at once. */
#pragma once

#include <stdint.h>
#include <uv.h>

uv_async_t *handle_async(uv_loop_t *loop, uv_async_cb callback, void *data);
uv_idle_t *handle_idle(uv_loop_t *loop, void *data);
uv_timer_t *handle_timer(uv_loop_t *loop, void *data);

/* These two start at once. The poll is for reading, and must be closed before its descriptor. */
uv_poll_t *handle_poll(uv_loop_t *loop, int fd, uv_poll_cb callback, void *data);
uv_prepare_t *handle_prepare(uv_loop_t *loop, uv_prepare_cb callback, void *data);

/* Nanoseconds as a timer's milliseconds, rounded up. */
uint64_t handle_ms(uint64_t ns);

/* Takes any of the above, or NULL. */
void handle_close(void *handle);

/* Lets closing handles and queued work finish, then closes the loop. */
void handle_finish_loop(uv_loop_t *loop);

/* For uv_queue_work. Call it before the process has a second thread. */
void handle_size_thread_pool(size_t threads);
