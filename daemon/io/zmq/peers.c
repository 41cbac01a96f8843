#include "io/zmq/peers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/log.h"
#include "base/memory.h"
#include "io/zmq/connection.h"
#include "io/zmq/handshakes.h"
#include "io/zmq/zmq_util.h"

#define OPENED (ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CONNECTED)
/* A ping and a pong are no longer than this together, even with CURVE. */
#define HEARTBEAT_BYTES 128

struct peer {
	int fd;   /* libzmq's, which it may close at any time. */
	int copy; /* Ours, or -1. */
	uint64_t handshake;
	uint64_t received; /* Bytes, at the last look. */
	bool outgoing, dead;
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
	struct handshakes handshakes;
	int listener;
	bool holding;
	uint64_t probed_at;
	void (*left)(void *context, bool broken);
	void *context;
	struct log_limit drop_log, connect_log, dead_log;
};

static void add_peer(struct peers *peers, int fd, bool outgoing)
{
	if (peers->counts.connected == peers->capacity) {
		peers->capacity = 2 * peers->capacity + 8;
		peers->list = memory_resize(peers->list, peers->capacity, sizeof(*peers->list));
	}
	peers->list[peers->counts.connected++] = (struct peer){
		.fd = fd,
		.copy = peers->holding ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1,
		.handshake = handshakes_begin(&peers->handshakes),
		.outgoing = outgoing,
	};
}

static void remove_peer(struct peers *peers, struct peer *peer)
{
	if (peer->copy >= 0)
		close(peer->copy);
	*peer = peers->list[--peers->counts.connected];
}

static void see_off(struct peers *peers, struct peer *peer)
{
	enum hangup hangup = zmq_hooks_take_hangup(peer->fd);
	/* A port probe or a refused key was sent no results, and so has lost none. */
	bool served = handshakes_end(&peers->handshakes, peer->handshake, hangup);
	bool broken = hangup == HANGUP_BROKEN || hangup == HANGUP_OURS || peer->dead ||
		      connection_lost_bytes(peer->copy);
	if (served && hangup == HANGUP_OURS) {
		peers->counts.dropped++;
		log_limited(&peers->drop_log,
			    "%s: ZeroMQ closed a connection, and the message that was arriving is "
			    "lost: a frame was malformed, over the limit or too large for the free "
			    "memory, or the peer's heartbeat TTL ran out",
			    peers->side);
	}
	if (peer->outgoing && hangup == HANGUP_OURS)
		log_limited(
			&peers->connect_log,
			"%s: ZeroMQ does not connect again to a peer that it has refused; put the "
			"cause right and restart the daemon",
			peers->side);
	peers->counts.cut_off += served && broken;
	remove_peer(peers, peer);
	log_debug("%s: a peer left; %zu remain", peers->side, peers->counts.connected);
	if (served && peers->left != NULL)
		peers->left(peers->context, broken);
}

static void on_disconnected(struct peers *peers, int fd)
{
	for (size_t i = 0; i < peers->counts.connected; i++) {
		if (peers->list[i].fd == fd) {
			see_off(peers, &peers->list[i]);
			return;
		}
	}
	add_peer(peers, fd, false);
	see_off(peers, &peers->list[peers->counts.connected - 1]);
	peers->gone_early =
		memory_resize(peers->gone_early, peers->gone_early_count + 1, sizeof(fd));
	peers->gone_early[peers->gone_early_count++] = fd;
}

static void on_opened(struct peers *peers, int fd, bool outgoing)
{
	for (size_t i = 0; i < peers->gone_early_count; i++) {
		if (peers->gone_early[i] == fd) {
			peers->gone_early[i] = peers->gone_early[--peers->gone_early_count];
			return;
		}
	}
	add_peer(peers, fd, outgoing);
	log_debug("%s: a peer came; now %zu", peers->side, peers->counts.connected);
}

static void on_event(struct peers *peers, unsigned event, int value)
{
	if (event & OPENED)
		on_opened(peers, value, event == ZMQ_EVENT_CONNECTED);
	else if (event == ZMQ_EVENT_DISCONNECTED)
		on_disconnected(peers, value);
	else if (event == ZMQ_EVENT_LISTENING)
		peers->listener = value;
	else if (event & HANDSHAKE_EVENTS)
		handshakes_note(&peers->handshakes, event, value);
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
	*peers = (struct peers){
		.side = side,
		.socket = socket,
		.handshakes = {.side = side,
			       .socket_type = zmq_util_get(socket, ZMQ_TYPE),
			       .refused = &peers->counts.refused},
		.listener = -1,
	};
	const char *address = "inproc://monitor";
	REQUIRE(zmq_socket_monitor(socket, address,
				   OPENED | HANDSHAKE_EVENTS | ZMQ_EVENT_DISCONNECTED |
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

void peers_on_leave(struct peers *peers, void (*left)(void *context, bool broken), void *context)
{
	peers->left = left;
	peers->context = context;
}

const struct peer_counts *peers_counts(const struct peers *peers)
{
	return &peers->counts;
}

size_t peers_served(const struct peers *peers)
{
	size_t under_way = (size_t)MAX(peers->handshakes.under_way, 0);
	return peers->counts.connected - MIN(under_way, peers->counts.connected);
}

int peers_last_listener(struct peers *peers)
{
	peers_catch_up(peers);
	return peers->listener;
}

void peers_drop_dead(struct peers *peers, uint64_t patience)
{
	uint64_t now = clock_now();
	if (peers->monitor == NULL || now - peers->probed_at < patience / 32)
		return;
	peers->probed_at = now;
	peers_catch_up(peers);
	for (size_t i = 0; i < peers->counts.connected; i++) {
		struct peer *peer = &peers->list[i];
		if (peer->dead || !connection_is_dead(peer->fd, patience))
			continue;
		shutdown(peer->fd, SHUT_RDWR);
		peer->dead = true;
		peers->counts.dropped++;
		log_limited(&peers->dead_log,
			    "%s: closed the connection of a peer whose host has not answered for "
			    "%.0f s",
			    peers->side, clock_seconds(patience));
	}
}

bool peers_sending(struct peers *peers)
{
	bool sending = false;
	for (size_t i = 0; i < peers->counts.connected; i++) {
		struct peer *peer = &peers->list[i];
		size_t unread = connection_unread(peer->fd);
		uint64_t received = zmq_hooks_received(peer->fd);
		sending |= unread + received - peer->received > HEARTBEAT_BYTES ||
			   zmq_hooks_amid_frame(peer->fd);
		peer->received = received;
	}
	return sending;
}

bool peers_hold(struct peers *peers)
{
	/* libzmq reports a disconnection before it closes the descriptor, so a copy that is of the
	 * wrong file is dropped at the next event. */
	peers_catch_up(peers);
	peers->holding = true;
	for (size_t i = 0; i < peers->counts.connected; i++) {
		struct peer *peer = &peers->list[i];
		if (peer->copy < 0 && (peer->copy = fcntl(peer->fd, F_DUPFD_CLOEXEC, 0)) < 0)
			return false;
	}
	return true;
}

bool peers_flushed(const struct peers *peers)
{
	for (size_t i = 0; i < peers->counts.connected; i++) {
		if (connection_unsent(peers->list[i].fd) > 0)
			return false;
	}
	return true;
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
