#include "io/zmq/zmq_hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/util.h"
#include "io/zmq/pinned_pool.h"

/* Left for reloads, metrics and control: this many, or a quarter of a small limit. */
#define SPARE_DESCRIPTORS 128
#define ACCEPT_PAUSE_US 2000
/* libzmq asks for more at once only when that much of a frame is missing. */
#define RECEIVE_BUFFER_BYTES (8 * KIB)

/* By descriptor. Hangups are counted, because the next connection may have the same descriptor
 * before the monitor has been read. */
static struct record {
	alignas(64) _Atomic uint64_t received;
	atomic_bool amid_frame;
	atomic_uint hangups[HANGUP_OURS];
} records[1 << 16];

static struct functions {
	__typeof__(accept4) *accept4;
	__typeof__(epoll_ctl) *epoll_ctl;
	__typeof__(epoll_wait) *epoll_wait;
	__typeof__(recv) *recv;
} found;

__attribute__((constructor)) static void find_next(void)
{
#ifdef __SANITIZE_THREAD__
	/* Past ThreadSanitizer, which must overlook libzmq's calls and takes these for ours. */
	void *library = dlopen(LIBC_SO, RTLD_NOW);
#else
	void *library = RTLD_NEXT;
#endif
	found.accept4 = dlsym(library, "accept4");
	found.epoll_ctl = dlsym(library, "epoll_ctl");
	found.epoll_wait = dlsym(library, "epoll_wait");
	found.recv = dlsym(library, "recv");
}

/* A preloaded library, such as a CUDA profiler's, calls these from a constructor before ours. */
static const struct functions *next(void)
{
	if (found.recv == NULL)
		find_next();
	return &found;
}

static struct record *record_of(int fd)
{
	return &records[(unsigned)fd % ARRAY_LENGTH(records)];
}

static bool on_zmq_thread(void)
{
	char name[16] = "";
	prctl(PR_GET_NAME, name);
	return strncmp(name, "ZMQ", 3) == 0;
}

/* With a full queue libzmq stops asking for EPOLLIN, but epoll reports a hangup unasked. libzmq
 * then gives up on what the kernel still holds, and aborts at the next heartbeat that it sends or
 * answers (_io_error in stream_engine_base.cpp, 4.3.4 and 4.3.5). Told nothing, it finds the end
 * by reading. */
int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
	const uint32_t hangup = EPOLLHUP | EPOLLERR;
	pinned_pool_cancel();
	int count = next()->epoll_wait(epfd, events, maxevents, timeout);
	for (int i = 0; i < count; i++) {
		if ((events[i].events & hangup) && !(events[i].events & EPOLLIN) && on_zmq_thread())
			events[i].events &= ~hangup;
	}
	return count;
}

/* The hangup that epoll_wait hides must not wake the thread again and again. */
int epoll_ctl(int epfd, int op, int fd, struct epoll_event *event)
{
	if (op == EPOLL_CTL_ADD) {
		record_of(fd)->received = 0;
		record_of(fd)->amid_frame = false;
	}
	if (op == EPOLL_CTL_MOD && event->events == 0 && on_zmq_thread())
		return next()->epoll_ctl(epfd, op, fd, &(struct epoll_event){EPOLLET, event->data});
	return next()->epoll_ctl(epfd, op, fd, event);
}

/* The kernel gives out the lowest free descriptor, so all below it are in use. */
static bool is_spare(int fd)
{
	struct rlimit limit;
	return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	       (rlim_t)fd >= limit.rlim_cur - MIN(limit.rlim_cur / 4, SPARE_DESCRIPTORS);
}

/* When accept4 lacks a resource, libzmq's tcp listener tries again at once, and its ipc listener
 * aborts unless the error is ENFILE. A peer sends no message before the handshake, so one that is
 * turned away loses none, and comes back by itself. */
int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len, int flags)
{
	int peer = next()->accept4(fd, addr, addr_len, flags);
	bool lacking = peer >= 0 ? is_spare(peer)
				 : errno == EMFILE || errno == ENFILE || errno == ENOBUFS ||
					   errno == ENOMEM;
	if (!lacking || !on_zmq_thread())
		return peer;
	if (peer >= 0)
		close(peer);
	else
		usleep(ACCEPT_PAUSE_US);
	errno = ENFILE;
	return -1;
}

ssize_t recv(int fd, void *buf, size_t n, int flags)
{
	struct record *record = record_of(fd);
	if (n <= RECEIVE_BUFFER_BYTES)
		pinned_pool_reserve();
	ssize_t got = next()->recv(fd, buf, n, flags);
	if (got > 0) {
		record->received += (uint64_t)got;
		record->amid_frame = n > RECEIVE_BUFFER_BYTES && (size_t)got < n;
	} else if ((got == 0 || (errno != EAGAIN && errno != EINTR)) && on_zmq_thread()) {
		enum hangup hangup = got == 0 && !record->amid_frame ? HANGUP_CLEAN : HANGUP_BROKEN;
		record->hangups[record->received > 0 ? hangup : HANGUP_MUTE]++;
	}
	return got;
}

enum hangup zmq_hooks_take_hangup(int fd)
{
	struct record *record = record_of(fd);
	for (enum hangup hangup = 0; hangup < HANGUP_OURS; hangup++) {
		if (record->hangups[hangup] > 0) {
			record->hangups[hangup]--;
			return hangup;
		}
	}
	return HANGUP_OURS;
}

uint64_t zmq_hooks_received(int fd)
{
	return record_of(fd)->received;
}

bool zmq_hooks_amid_frame(int fd)
{
	return record_of(fd)->amid_frame;
}
