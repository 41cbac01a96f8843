/* Reads what daemons announce in their handshake. libzmq shows that only with a message, and none
 * comes to a socket that sends, so this makes connections of its own. It cannot do so with CURVE.
 */
#pragma once

#include "cli/peer.h"

typedef int probe_heard_fn(void *context, const char *announcement, struct error *error);

/* Waits for a first receiver, and a moment longer for those at the other endpoints. Calls heard for
 * each that announces something, and fails if that does. */
int probe_receivers(const struct peer *peer, int timeout_ms, probe_heard_fn *heard, void *context,
		    struct error *error);
