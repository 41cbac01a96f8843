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

#include "flow/input.h"

struct peers;

/* One for a context. Create it before the socket binds or connects. side names the socket in the
 * log. */
struct peers *peers_create(uv_loop_t *loop, void *context, void *socket, const char *side);
void peers_destroy(struct peers *peers);

/* Calls left whenever a peer goes that got through its handshake; with broken if it was cut off. */
void peers_on_leave(struct peers *peers, void (*left)(void *context, bool broken), void *context);

/* Takes in the monitor's news now, rather than when the loop next polls. */
void peers_catch_up(struct peers *peers);

const struct peer_counts *peers_counts(const struct peers *peers);

/* How many of those connected have got through their handshake. */
size_t peers_served(const struct peers *peers);

/* The descriptor that the last zmq_bind listens on. */
int peers_last_listener(struct peers *peers);

/* Ends the connections whose host has not answered for patience ns. Call it on a timer. */
void peers_drop_dead(struct peers *peers, uint64_t patience);

/* Whether a message is arriving, or more than heartbeats has come since the last call. */
bool peers_sending(struct peers *peers);

/* From now on keeps a copy of each connection's descriptor. False if descriptors ran out; it may
 * be called again. */
bool peers_hold(struct peers *peers);

/* Whether the kernel holds nothing for any peer. */
bool peers_flushed(const struct peers *peers);

/* Stops the monitor. It must come before the socket is closed, unless peers_destroy does. */
void peers_detach(struct peers *peers);

/* Ends our half of each connection, and returns how many peers have yet to end theirs, which a
 * ZeroMQ peer does once it has queued all that we sent. */
size_t peers_unconfirmed(struct peers *peers);
