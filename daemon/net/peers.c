#include "net/peers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/log.h"
#include "base/memory.h"
#include "net/zmq_util.h"

#define OPENED (ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CONNECTED)
#define REFUSED (ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)
#define ABANDONED ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL

struct peer {
	int fd;      /* libzmq's, which it may close at any time. */
	int copy;    /* Ours, or -1. */
	int unsent;  /* Bytes in the kernel at the last look. */
	bool behind; /* It had read none of them since the look before. */
};

struct peers {
	const char *side;
	void *socket, *monitor;
	uv_poll_t *poll;
	struct peer *list;
	size_t capacity;
	/* Descriptors whose end was reported before their start, which comes from another thread.
	 */
	int *gone_early;
	size_t gone_early_count;
	struct peer_counts counts;
	int listener;
	bool holding;
	bool handshake_failed; /* That was the last event, so its disconnection is the next. */
	void (*left)(void *context);
	void *context;
	struct log_limit limit;
};

static bool read_tcp_info(int fd, struct tcp_info *info)
{
	socklen_t size = sizeof(*info);
	return getsockopt(fd, IPPROTO_TCP, TCP_INFO, info, &size) == 0;
}

static int unsent_bytes(int fd)
{
	int bytes = 0;
	return ioctl(fd, SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

static void add_peer(struct peers *peers, int fd)
{
	for (size_t i = 0; i < peers->gone_early_count; i++) {
		if (peers->gone_early[i] == fd) {
			peers->gone_early[i] = peers->gone_early[--peers->gone_early_count];
			return;
		}
	}
	if (peers->counts.connected == peers->capacity) {
		peers->capacity = 2 * peers->capacity + 8;
		peers->list = memory_resize(peers->list, peers->capacity, sizeof(*peers->list));
	}
	peers->list[peers->counts.connected++] =
		(struct peer){fd, .copy = peers->holding ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1};
}

static void remove_peer(struct peers *peers, struct peer *peer)
{
	if (peer->copy >= 0)
		close(peer->copy);
	*peer = peers->list[--peers->counts.connected];
}

/* tcp keeps the evidence. A Unix socket does not, so the last look has to serve. */
static bool left_data_unread(const struct peer *peer)
{
	struct tcp_info info;
	if (peer->copy < 0 || !read_tcp_info(peer->copy, &info))
		return peer->behind;
	return info.tcpi_state == TCP_CLOSE || unsent_bytes(peer->copy) > 0;
}

static void on_disconnected(struct peers *peers, int fd)
{
	for (size_t i = 0; i < peers->counts.connected; i++) {
		if (peers->list[i].fd != fd)
			continue;
		/* A port probe or a refused key was sent no results, and so has lost none. */
		bool served = !peers->handshake_failed;
		peers->counts.cut_off += served && left_data_unread(&peers->list[i]);
		remove_peer(peers, &peers->list[i]);
		log_debug("%s: a peer left; %zu remain", peers->side, peers->counts.connected);
		if (served && peers->left != NULL)
			peers->left(peers->context);
		return;
	}
	peers->gone_early =
		memory_resize(peers->gone_early, peers->gone_early_count + 1, sizeof(fd));
	peers->gone_early[peers->gone_early_count++] = fd;
}

static void on_event(struct peers *peers, unsigned event, int value)
{
	if (event & OPENED) {
		add_peer(peers, value);
		log_debug("%s: a peer came; now %zu", peers->side, peers->counts.connected);
	} else if (event == ZMQ_EVENT_DISCONNECTED) {
		on_disconnected(peers, value);
	} else if (event == ZMQ_EVENT_LISTENING) {
		peers->listener = value;
	} else if (event & REFUSED) {
		peers->counts.refused++;
		if (event == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL)
			log_limited(&peers->limit,
				    "%s: refused a peer whose handshake failed (ZMTP error %#x): "
				    "do both sides use CURVE, with the right server key?",
				    peers->side, (unsigned)value);
	}
	peers->handshake_failed = event & (REFUSED | ABANDONED);
}

void peers_catch_up(struct peers *peers)
{
	zmq_msg_t frame;
	zmq_msg_init(&frame);
	while (zmq_util_receive(peers->monitor, &frame)) {
		/* An event's first frame is its number and its value; the second is its endpoint.
		 */
		if (!zmq_msg_more(&frame))
			continue;
		uint16_t event = 0;
		int32_t value = 0;
		memcpy(&event, zmq_msg_data(&frame), sizeof(event));
		memcpy(&value, (char *)zmq_msg_data(&frame) + sizeof(event), sizeof(value));
		on_event(peers, event, value);
	}
	zmq_msg_close(&frame);
}

static void on_readable(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
	peers_catch_up(poll->data);
}

struct peers *peers_create(uv_loop_t *loop, void *context, void *socket, const char *side)
{
	struct peers *peers = memory_alloc(1, sizeof(*peers));
	*peers = (struct peers){.side = side, .socket = socket, .listener = -1};
	char address[64];
	snprintf(address, sizeof(address), "inproc://monitor.%s", side);
	REQUIRE(zmq_socket_monitor(socket, address,
				   OPENED | REFUSED | ABANDONED | ZMQ_EVENT_DISCONNECTED |
					   ZMQ_EVENT_LISTENING) == 0);
	peers->monitor = zmq_util_socket(context, ZMQ_PAIR);
	/* A full monitor would freeze the I/O thread that reports to it. */
	zmq_util_set(peers->monitor, ZMQ_RCVHWM, 0);
	REQUIRE(zmq_connect(peers->monitor, address) == 0);
	peers->poll = handle_poll(loop, zmq_util_get(peers->monitor, ZMQ_FD), on_readable, peers);
	peers_catch_up(peers);
	return peers;
}

void peers_detach(struct peers *peers)
{
	if (peers->monitor == NULL)
		return;
	peers_catch_up(peers);
	zmq_socket_monitor(peers->socket, NULL, 0);
	handle_close(peers->poll);
	zmq_close(peers->monitor);
	peers->monitor = NULL;
}

void peers_destroy(struct peers *peers)
{
	if (peers == NULL)
		return;
	peers->left = NULL;
	peers_detach(peers);
	while (peers->counts.connected > 0)
		remove_peer(peers, peers->list);
	free(peers->gone_early);
	free(peers->list);
	free(peers);
}

void peers_on_leave(struct peers *peers, void (*left)(void *context), void *context)
{
	peers->left = left;
	peers->context = context;
}

const struct peer_counts *peers_counts(const struct peers *peers)
{
	return &peers->counts;
}

int peers_last_listener(struct peers *peers)
{
	peers_catch_up(peers);
	return peers->listener;
}

bool peers_heard_within(const struct peers *peers, uint64_t ns)
{
	struct tcp_info info;
	for (size_t i = 0; i < peers->counts.connected; i++) {
		if (read_tcp_info(peers->list[i].fd, &info) &&
		    info.tcpi_last_data_recv * NS_PER_MS < ns)
			return true;
	}
	return false;
}

void peers_hold(struct peers *peers)
{
	/* libzmq reports a disconnection before it closes the descriptor, so a copy that is of the
	 * wrong file is dropped at the next event. */
	peers_catch_up(peers);
	peers->holding = true;
	for (size_t i = 0; i < peers->counts.connected; i++)
		peers->list[i].copy = fcntl(peers->list[i].fd, F_DUPFD_CLOEXEC, 0);
}

bool peers_flushed(struct peers *peers)
{
	bool flushed = true;
	for (struct peer *peer = peers->list; peer < peers->list + peers->counts.connected;
	     peer++) {
		int unsent = unsent_bytes(peer->copy);
		peer->behind = unsent > 0 && unsent == peer->unsent;
		peer->unsent = unsent;
		flushed &= unsent == 0;
	}
	return flushed;
}

size_t peers_unconfirmed(struct peers *peers)
{
	for (size_t i = peers->counts.connected; i-- > 0;) {
		struct peer *peer = &peers->list[i];
		shutdown(peer->copy, SHUT_WR);
		char ignored[16 * KIB];
		ssize_t got = 0;
		for (int round = 0; round == 0 || (got > 0 && round < 64); round++)
			got = recv(peer->copy, ignored, sizeof(ignored), MSG_DONTWAIT);
		if (got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR)))
			continue;
		peers->counts.cut_off += got < 0 && errno == ECONNRESET;
		remove_peer(peers, peer);
	}
	return peers->counts.connected;
}
