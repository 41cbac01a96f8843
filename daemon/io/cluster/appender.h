/* Appends one output's results to one topic, in order, on a thread of its own.
 *
 * Each entry is labelled with the mark at its end. So after a replay the topic's last label tells
 * which results it holds already, and those are left out. */
#pragma once

#include <uv.h>

#include "io/broker.h"

/* A place among an output's results: so many records into those of one input entry. Results of
 * windows belong to no entry, and are counted from the start, at place 0. */
struct mark {
	uint64_t writer; /* Names the line of owners who have written them. */
	uint64_t place, records;
};

/* Over all of an output's appenders. */
struct appender_totals {
	atomic_size_t bytes, records; /* Not yet stored. */
	_Atomic uint64_t suppressed;
};

/* What it points to outlives the appender. */
struct appender_config {
	struct broker *broker;
	unsigned partition;
	size_t record_size;
	bool joins; /* Waiting results may share an entry. They then have no header. */
	/* 0 if the input cannot be replayed, so that it appends whoever else does. Otherwise the
	 * owner's, and the topic holds everything up to the start. */
	uint64_t epoch;
	struct mark start;
	struct appender_totals *totals;
	uv_async_t *wake; /* When it has stored something, or failed. */
};

struct appender;

/* These two on any thread; the second blocks. */
struct appender *appender_create(const struct appender_config *config);
void appender_destroy(struct appender *appender);

/* The rest on the loop's. This copies a header and the records after it. Places never go back. */
void appender_add(struct appender *appender, uint64_t place, const void *bytes, size_t header,
		  size_t records);

/* The mark after all that has been added, and whether the topic holds so much. */
struct mark appender_end(const struct appender *appender);
bool appender_has_stored(struct appender *appender, struct mark mark);

/* It discards what it has and what it will get. */
void appender_stop(struct appender *appender);

/* 0, or why it has stopped by itself: -ESTALE for a later owner. */
int appender_failure(const struct appender *appender, struct error *error);
