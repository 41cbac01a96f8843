/* A thread that takes one socket's datagrams into blocks. The calls belong to the loop's thread. */
#pragma once

#include <uv.h>

#include "flow/framing.h"
#include "flow/input.h"
#include "io/udp/blocks.h"

struct receiver;

struct receiver_config {
	int fd; /* It takes this. */
	struct framing framing;
	size_t max_message;
	struct block_pool *pool;
	struct block *first;
	uv_async_t *wake; /* When a block has more to read, and when it has ended. */
};

struct receiver *receiver_start(const struct receiver_config *config);

/* Lets it end once it has taken what the kernel holds, for which it now waits for room. */
void receiver_drain(struct receiver *receiver);
bool receiver_has_ended(const struct receiver *receiver);

/* Ends it at once. It may run twice. */
void receiver_stop(struct receiver *receiver);

/* After a drain that had to be stopped: empties the socket, and returns how many datagrams had
 * arrived and are in no block. */
uint64_t receiver_discard(struct receiver *receiver);
void receiver_destroy(struct receiver *receiver);

/* Adds its own to the counts. */
void receiver_count(struct receiver *receiver, struct datagram_counts *counts);
