/* The connections of one ZeroMQ socket, known from its monitor. Loop thread only.
 *
 * libzmq cannot say whether what it wrote has arrived, and closing a connection whose reader is
 * behind loses the tail. So to finish: peers_hold; wait until libzmq has given back every buffer
 * and peers_flushed holds; peers_detach and close the socket; wait for peers_unconfirmed to be 0.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <uv.h>

struct peers;

struct peer_counts {
	size_t connected;
	uint64_t refused; /* Failed handshakes. */
	uint64_t cut_off; /* Held peers that left before they had read everything. */
};

/* Create it before the socket binds or connects. side names the socket in the log. */
struct peers *peers_create(uv_loop_t *loop, void *context, void *socket, const char *side);
void peers_destroy(struct peers *peers);

/* Calls left whenever a peer goes that got through its handshake. */
void peers_on_leave(struct peers *peers, void (*left)(void *context), void *context);

/* Takes in the monitor's news now, rather than when the loop next polls. */
void peers_catch_up(struct peers *peers);

const struct peer_counts *peers_counts(const struct peers *peers);

/* The descriptor that the last zmq_bind listens on. */
int peers_last_listener(struct peers *peers);

/* Whether a tcp peer has sent bytes this recently, be they only part of a message. */
bool peers_heard_within(const struct peers *peers, uint64_t ns);

/* From now on keeps a copy of each connection's descriptor. */
void peers_hold(struct peers *peers);

/* Whether the kernel holds nothing for any peer. Call it on a timer: it also notes who is behind.
 */
bool peers_flushed(struct peers *peers);

/* Stops the monitor. It must come before the socket is closed, unless peers_destroy does. */
void peers_detach(struct peers *peers);

/* Ends our half of each connection, and returns how many peers have yet to end theirs, which a
 * ZeroMQ peer does once it has queued all that we sent. */
size_t peers_unconfirmed(struct peers *peers);
