/* The finished requests, in order: offers each to the outlet, and counts what becomes of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/log.h"
#include "io/zmq/network.h"
#include "io/zmq/outlet.h"
#include "service/counters.h"
#include "service/request.h"

struct delivery_queue {
	/* Set by the owner before delivery_init. */
	struct buffer_pool *buffers;
	struct counters *counters;
	/* Gives a request back, with how many records have just left it. */
	void (*release)(void *context, struct request *request, size_t records);
	void *context;

	/* For the owner to read. */
	struct request *last; /* NULL if there is none, or if it has been offered. */
	const char *awaiting; /* What the first request is waiting for, or NULL. */

	struct outlet *outlet;
	struct peers *consumers; /* NULL for a router. */
	size_t unsent_before;    /* Records, from delivery_send until delivery_ready. */
	STAILQ_HEAD(, request) requests;
	uint64_t wait_began, wait_counted;
	bool wait_logged;
	struct log_limit drop_logs[DROP_REASON_COUNT], wait_log, leave_log;
};

void delivery_init(struct delivery_queue *queue, uv_loop_t *loop, struct network *network,
		   const struct settings *settings);

/* After the network has closed. The requests stay the owner's. Accepts a zeroed queue. */
void delivery_finish(struct delivery_queue *queue);

void delivery_add(struct delivery_queue *queue, struct request *request);

/* Offers up to most requests. Returns whether any left the queue. */
bool delivery_send(struct delivery_queue *queue, size_t most, uint64_t now);

/* Whether delivery_send has work. Call it last before the loop sleeps: it arranges the wake-up. */
bool delivery_ready(struct delivery_queue *queue);

/* Brings the counter of time spent waiting up to now. */
void delivery_count_wait(struct delivery_queue *queue, uint64_t now);

/* Logs a wait that has lasted. */
void delivery_review(struct delivery_queue *queue);

/* Marks the end of the stream. True once that is done and ZeroMQ holds nothing. */
bool delivery_end(struct delivery_queue *queue);
