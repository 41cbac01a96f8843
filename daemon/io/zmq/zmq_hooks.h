/* libzmq has no option for the following, so the program defines four of the C library's functions
 * and passes them on. Only libzmq's own threads see a difference.
 *
 * - A connection is read to its end, even if the peer hangs up while its queue is full.
 * - Peers are turned away before the process runs out of descriptors. The monitor reports each as
 *   ZMQ_EVENT_ACCEPT_FAILED with ENFILE.
 * - A thread waits for room in the pinned pool before it reads a large message.
 * - What libzmq read from a connection is on record. Its monitor does not tell. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum hangup {
	HANGUP_MUTE,   /* By a peer that had sent nothing. */
	HANGUP_CLEAN,  /* By the peer. */
	HANGUP_BROKEN, /* By a reset, by a time-out, or in the middle of a frame. */
	HANGUP_OURS,   /* By libzmq. */
};

/* Call it from one thread, once for each ZMQ_EVENT_DISCONNECTED. */
enum hangup zmq_hooks_take_hangup(int fd);

/* Bytes that libzmq has read from an open connection. */
uint64_t zmq_hooks_received(int fd);

/* Whether it has read only part of a frame. One that lacks 8 KiB or less may not show. */
bool zmq_hooks_amid_frame(int fd);
