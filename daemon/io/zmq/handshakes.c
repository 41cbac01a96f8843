#include "io/zmq/handshakes.h"

#include <errno.h>

static const char *const partners[] = {
	[ZMQ_PULL] = "PUSH", [ZMQ_SUB] = "PUB or XPUB",  [ZMQ_ROUTER] = "DEALER, REQ or ROUTER",
	[ZMQ_PUSH] = "PULL", [ZMQ_XPUB] = "SUB or XSUB",
};

/* The count may be below zero for a moment: a connection's start is reported by another thread. */
static void add_under_way(struct handshakes *handshakes, int change)
{
	handshakes->under_way += change;
	if (handshakes->under_way != 0)
		return;
	handshakes->settled = handshakes->begun;
	handshakes->failed = handshakes->abandoned = 0;
}

uint64_t handshakes_begin(struct handshakes *handshakes)
{
	handshakes->begun++;
	add_under_way(handshakes, 1);
	return handshakes->begun;
}

void handshakes_note(struct handshakes *handshakes, unsigned event, int value)
{
	if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
		add_under_way(handshakes, -1);
	} else if (event == ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL) {
		handshakes->abandoned++;
	} else if (event != ZMQ_EVENT_ACCEPT_FAILED) {
		handshakes->failed++;
		++*handshakes->refused;
		if (event == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL)
			log_limited(&handshakes->protocol_log,
				    "%s: refused a peer whose handshake failed (ZMTP error %#x): "
				    "do both sides use CURVE, with the right server key?",
				    handshakes->side, (unsigned)value);
	} else if (value == ENFILE) {
		++*handshakes->refused;
		log_limited(&handshakes->accept_log,
			    "%s: refused a peer for lack of file descriptors; raise the limit "
			    "(ulimit -n, or LimitNOFILE= under systemd)",
			    handshakes->side);
	}
}

bool handshakes_end(struct handshakes *handshakes, uint64_t number, enum hangup hangup)
{
	bool reported = handshakes->failed > 0 || handshakes->abandoned > 0;
	if (number <= handshakes->settled || (!reported && hangup != HANGUP_OURS))
		return true;

	/* Of two sockets that do not match, either may be the first to notice and hang up. */
	bool mismatched = !reported;
	if (handshakes->failed > 0) {
		handshakes->failed--;
	} else if (handshakes->abandoned > 0) {
		handshakes->abandoned--;
		mismatched = hangup == HANGUP_CLEAN || hangup == HANGUP_BROKEN;
	}
	if (mismatched) {
		++*handshakes->refused;
		log_limited(&handshakes->type_log,
			    "%s: a peer did not complete its handshake: is its socket a %s, and do "
			    "both sides agree on CURVE?",
			    handshakes->side, partners[handshakes->socket_type]);
	}
	add_under_way(handshakes, -1);
	return false;
}
