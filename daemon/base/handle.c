#include "base/handle.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"

static void *allocate(uv_handle_type type, void *data)
{
	uv_handle_t *handle = memory_alloc(1, uv_handle_size(type));
	handle->data = data;
	return handle;
}

uv_async_t *handle_async(uv_loop_t *loop, uv_async_cb callback, void *data)
{
	uv_async_t *async = allocate(UV_ASYNC, data);
	REQUIRE(uv_async_init(loop, async, callback) == 0);
	return async;
}

uv_idle_t *handle_idle(uv_loop_t *loop, void *data)
{
	uv_idle_t *idle = allocate(UV_IDLE, data);
	REQUIRE(uv_idle_init(loop, idle) == 0);
	return idle;
}

uv_timer_t *handle_timer(uv_loop_t *loop, void *data)
{
	uv_timer_t *timer = allocate(UV_TIMER, data);
	REQUIRE(uv_timer_init(loop, timer) == 0);
	return timer;
}

uv_poll_t *handle_poll(uv_loop_t *loop, int fd, uv_poll_cb callback, void *data)
{
	uv_poll_t *poll = allocate(UV_POLL, data);
	REQUIRE(uv_poll_init(loop, poll, fd) == 0);
	REQUIRE(uv_poll_start(poll, UV_READABLE, callback) == 0);
	return poll;
}

uv_prepare_t *handle_prepare(uv_loop_t *loop, uv_prepare_cb callback, void *data)
{
	uv_prepare_t *prepare = allocate(UV_PREPARE, data);
	REQUIRE(uv_prepare_init(loop, prepare) == 0);
	REQUIRE(uv_prepare_start(prepare, callback) == 0);
	return prepare;
}

uint64_t handle_ms(uint64_t ns)
{
	return howmany(ns, NS_PER_MS);
}

static void on_closed(uv_handle_t *handle)
{
	free(handle);
}

void handle_close(void *handle)
{
	if (handle != NULL)
		uv_close(handle, on_closed);
}

void handle_finish_loop(uv_loop_t *loop)
{
	uv_run(loop, UV_RUN_DEFAULT);
	REQUIRE(uv_loop_close(loop) == 0);
}

void handle_size_thread_pool(size_t threads)
{
	char count[24];
	snprintf(count, sizeof(count), "%zu", threads);
	setenv("UV_THREADPOOL_SIZE", count, 1);
}
