#include "proto/receivers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/support.h"

struct receiver {
	int fd;      /* libzmq's, which it may close at any time. */
	int copy;    /* Ours, or -1. */
	bool behind; /* It had bytes to read at the last update. */
};

static size_t unread_by(const struct receiver *receiver)
{
	int bytes = 0;
	return ioctl(receiver->copy, SIOCOUTQ, &bytes) == 0 ? (size_t)bytes : 0;
}

static void add(struct receivers *receivers, int fd)
{
	if (receivers->count == receivers->capacity) {
		size_t capacity = 2 * receivers->capacity + 4;
		struct receiver *list = reallocarray(receivers->list, capacity, sizeof(*list));
		if (list == NULL) {
			receivers->doubtful++;
			return;
		}
		receivers->list = list;
		receivers->capacity = capacity;
	}
	/* libzmq reports a disconnection before it closes the descriptor, so a copy that is of the
	 * wrong file is dropped at the next event. */
	receivers->list[receivers->count++] =
		(struct receiver){.fd = fd, .copy = fcntl(fd, F_DUPFD_CLOEXEC, 0)};
}

static void drop(struct receivers *receivers, struct receiver *receiver)
{
	if (receiver->copy >= 0)
		close(receiver->copy);
	*receiver = receivers->list[--receivers->count];
}

static bool may_have_missed(const struct receivers *receivers, const struct receiver *receiver,
			    bool busy)
{
	struct tcp_info info;
	socklen_t size = sizeof(info);
	/* tcp keeps the evidence. A Unix socket does not, so the last update has to serve. */
	if (getsockopt(receiver->copy, IPPROTO_TCP, TCP_INFO, &info, &size) != 0)
		return busy || receiver->behind;
	return info.tcpi_state == TCP_CLOSE || unread_by(receiver) > 0 ||
	       (busy && receivers->drop_queues);
}

static void on_disconnected(struct receivers *receivers, int fd, bool busy)
{
	receivers->refused = receivers->handshake_failed;
	for (size_t i = 0; i < receivers->count; i++) {
		struct receiver *receiver = &receivers->list[i];
		if (receiver->fd != fd)
			continue;
		if (!receivers->handshake_failed && may_have_missed(receivers, receiver, busy))
			receivers->doubtful++;
		drop(receivers, receiver);
		return;
	}
}

static bool has_hung_up(const struct receiver *receiver)
{
	return poll(&(struct pollfd){.fd = receiver->copy}, 1, 0) == 1;
}

void receivers_update(struct receivers *receivers, struct port *port, bool busy)
{
	for (struct port_event event; port_next_event(port, &event);) {
		if (event.kind & (ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED))
			add(receivers, event.value);
		else if (event.kind == ZMQ_EVENT_DISCONNECTED)
			on_disconnected(receivers, event.value, busy);
		receivers->handshake_failed = event.kind & PORT_HANDSHAKE_FAILED;
	}
	receivers->unread = 0;
	for (size_t i = 0; i < receivers->count; i++) {
		struct receiver *receiver = &receivers->list[i];
		size_t unread = unread_by(receiver);
		/* A Unix socket's bytes vanish with its reader, before libzmq says that it left. */
		receiver->behind = unread > 0 || (receiver->behind && has_hung_up(receiver));
		receivers->unread += unread;
	}
}

/* 0, -ETIMEDOUT, or whatever broke the connection. */
static int await_end(int fd, int64_t deadline_ms)
{
	for (;;) {
		char ignored[4096];
		ssize_t got = recv(fd, ignored, sizeof(ignored), MSG_DONTWAIT);
		if (got == 0)
			return 0;
		if (got < 0 && errno != EAGAIN && errno != EINTR)
			return -errno;
		if (support_now_ms() >= deadline_ms)
			return -ETIMEDOUT;
		poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 20);
	}
}

size_t receivers_confirm(struct receivers *receivers, int64_t deadline_ms)
{
	for (size_t i = 0; i < receivers->count; i++)
		shutdown(receivers->list[i].copy, SHUT_WR);
	size_t late = 0;
	for (size_t i = 0; i < receivers->count; i++) {
		int rc = await_end(receivers->list[i].copy, deadline_ms);
		if (rc == -ETIMEDOUT)
			late++;
		else if (rc < 0)
			receivers->doubtful++;
	}
	return late;
}

void receivers_finish(struct receivers *receivers)
{
	while (receivers->count > 0)
		drop(receivers, receivers->list);
	free(receivers->list);
}
