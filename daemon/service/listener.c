#include "service/listener.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/handle.h"
#include "base/log.h"
#include "base/memory.h"

#define RETRY_MS 50

struct listener {
	struct listener_config config;
	int fd;
	uv_poll_t *poll;
	uv_timer_t *retry;
	bool failing;
	struct log_limit failure_log;
};

static bool accept_one(struct listener *listener)
{
	const struct listener_config *config = &listener->config;
	if (config->make_room != NULL && !config->make_room(config->context))
		return false;
	int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd < 0 && (errno == EAGAIN || errno == ECONNABORTED))
		return true;
	if (fd >= 0)
		config->accepted(config->context, fd);
	else if (!listener->failing)
		log_limited(&listener->failure_log, "%s: connections have to wait: %s",
			    config->name, strerror(errno));
	listener->failing = fd < 0;
	return fd >= 0;
}

static void on_retry(uv_timer_t *timer);

static void on_readable(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
	struct listener *listener = poll->data;
	if (accept_one(listener))
		return;
	uv_poll_stop(poll);
	uv_timer_start(listener->retry, on_retry, RETRY_MS, 0);
}

static void on_retry(uv_timer_t *timer)
{
	struct listener *listener = timer->data;
	uv_poll_start(listener->poll, UV_READABLE, on_readable);
}

struct listener *listener_create(uv_loop_t *loop, int fd, const struct listener_config *config)
{
	struct listener *listener = memory_alloc(1, sizeof(*listener));
	*listener = (struct listener){
		.config = *config,
		.fd = fd,
		.poll = handle_poll(loop, fd, on_readable, listener),
		.retry = handle_timer(loop, listener),
	};
	return listener;
}

void listener_destroy(struct listener *listener)
{
	if (listener == NULL)
		return;
	handle_close(listener->poll);
	handle_close(listener->retry);
	close(listener->fd);
	free(listener);
}
