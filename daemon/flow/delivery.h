/* One output's place in the stream: offers it each transformed chunk in order, and counts what
 * becomes of the records. */
#pragma once

#include "base/log.h"
#include "flow/output.h"

/* Set the first two and zero the rest. */
struct delivery {
	struct output *output;
	const struct output_settings *settings;

	struct output_counters counters;
	struct chunk *next; /* The first of those that it has yet to take, or NULL. */
	size_t chunks, records;
	size_t offered;       /* Records of that one which have gone, if it goes in pieces. */
	const char *awaiting; /* What that one is waiting for, or NULL. */

	uint64_t wait_began, wait_counted;
	bool wait_logged;
	struct log_limit drop_logs[DROP_REASON_COUNT], wait_log;
};

/* The chunk follows the one added before it. */
void delivery_add(struct delivery *delivery, struct chunk *chunk);

/* Offers up to most chunks. Returns whether the output took any. */
bool delivery_send(struct delivery *delivery, size_t most, uint64_t now);

/* Whether delivery_send has work. Call it last before the loop sleeps. */
bool delivery_ready(struct delivery *delivery);

/* Whether the first so many records that the output took have left the process. One that may drop
 * records is not worth waiting for. */
bool delivery_has_passed_on(struct delivery *delivery, uint64_t records);

/* Brings the counter of time spent waiting up to now. */
void delivery_count_wait(struct delivery *delivery, uint64_t now);

/* Logs a wait that has lasted. */
void delivery_review(struct delivery *delivery);
