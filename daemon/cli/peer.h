/* How send and recv reach a daemon, worked out from the daemon's own settings. */
#pragma once

#include "cli/cli.h"
#include "io/zmq/keys.h"
#include "proto/structpipe.h"

/* clang-format off */
#define PEER_OPTIONS                                                                               \
	{"endpoint", "ENDPOINT", "use this one, not the settings'; may repeat"},                   \
	{"server-key", "FILE", "the daemon's public key, for CURVE"},                              \
	{"secret-key", "FILE", "our secret key, if the daemon has allowed_keys"}
/* clang-format on */

/* It points into itself, so it must not move. */
struct peer {
	const char *const *connect, *const *bind; /* One of them is NULL. */
	enum structpipe_pattern pattern;
	struct structpipe_curve curve;

	char **endpoints;
	struct key server_key, secret_key;
};

/* side is the daemon's input or output. Finish the peer even on failure. */
int peer_init(struct peer *peer, const struct cli *cli, const struct socket_settings *side,
	      struct error *error);
void peer_finish(struct peer *peer);

/* What the daemon announces on side, whose section is name, if its control socket can
 * be reached and it is the one that the settings lead to. Otherwise NULL. The caller frees it. */
char *peer_ask_announcement(const struct cli *cli, const char *name,
			    const struct socket_settings *side);

/* Fails with the difference that fit_compare found, and what to do about it. */
int peer_mismatch(const char *name, const char *cause, struct error *error);

/* Passes on the result of a call to libstructpipe, with its message if it failed. */
int peer_check(int rc, const struct structpipe_error *cause, struct error *error);
