/* The messages that the generator sends, and the answer to each.
 *
 * Message k is a window that starts at record k of one pool of random records. So the messages all
 * differ, any of them can be recognised from its answer alone, and the pool stays in the cache. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <zmq.h>

#include "records.h"

enum workload_kind {
	WORKLOAD_KINEMATICS,
	WORKLOAD_KEPLER,
	WORKLOAD_RELAY /* Kinematics records, answered by the first 30% of their own bytes. */
};

union record {
	struct particle particle;
	struct orbit orbit;
};

/* Read-only once made, so any thread may use it. */
struct workload {
	enum workload_kind kind;
	size_t records; /* In each message. */
	union record *pool;
	struct point *answers; /* One for each record of the pool. */
};

void workload_init(struct workload *workload, enum workload_kind kind, size_t records);
void workload_finish(struct workload *workload);

/* Sends without copying, so the workload must outlive the socket's context. Returns what
 * zmq_msg_send does. */
int workload_send(const struct workload *workload, void *socket, size_t sequence);

/* How many messages a result answers: several if the contender merged them. Fails on any other
 * size. */
size_t workload_count(const struct workload *workload, zmq_msg_t *result);

/* Whether point is the result of that record of the pool. Not for a relay. */
bool workload_is_answer(const struct workload *workload, size_t record, struct point point);

/* Fails unless every record of result is right. */
void workload_check(const struct workload *workload, zmq_msg_t *result);
