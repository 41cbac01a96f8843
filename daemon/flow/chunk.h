/* A chunk is the records of one message, or of one block of a file, on their way through the flow.
 * Its input owns it, and embeds it in whatever else it has to remember. The flow makes chunks of
 * its own, without records, for the engine's events. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "engine/job.h"
#include "flow/buffer.h"
#include "flow/counters.h"
#include "settings/settings.h"

/* What the outputs of one source get. They share it, and only read it. */
struct payload {
	struct buffer
		*buffer; /* NULL for a chunk that was rejected, or in which no window closed. */
	size_t records, filtered;
	/* Or NULL. The other frames, for outputs that have such things. */
	struct message *envelope;
};

struct chunk {
	/* The input sets the records, their count and their parameters. It may give the results of
	 * the first tap a place too, in memory that no output may rely on. */
	struct job job;
	size_t footprint; /* The input's memory for it, apart from the buffers. */
	bool is_notice;   /* It has no records, and its payloads go out as the input set them. */
	bool is_marker;   /* It is no message, and stands for a place in the stream. */
	/* A cause from malloc, if it is rejected; by the input, which leaves the job empty, or
	 * later. */
	char *rejection;
	enum reject_reason reason;
	bool is_first;   /* Of its origin, or after records that went to another process. */
	unsigned origin; /* Which of the input's ports or partitions it came through. */
	uint64_t place;  /* Its number there, if the input can give it again. */
	/* Or NULL: the records, if they had to be copied, and GNU Radio's header. The flow lets go
	 * of them. */
	struct buffer *unpacked, *tags;

	/* The flow's. */
	struct chunk *next; /* In the order of the stream. */
	bool is_own;        /* The flow made it. */
	uint64_t read_at;
	size_t charge;        /* Against engine.buffer. */
	unsigned outputs_due; /* That have yet to take it, and 1 while it is in the engine. */

	/* As many as there are sources. The input sets the envelope of SOURCE_RESULTS, which is
	 * that of every tap. */
	struct payload payloads[SOURCE_COUNT];
};

/* Takes cause, which is from malloc. Before the chunk goes to the engine. */
static inline void chunk_reject(struct chunk *chunk, enum reject_reason reason, char *cause)
{
	job_init(&chunk->job);
	chunk->reason = reason;
	chunk->rejection = cause;
}

/* Empties what the input sets, and leaves the rest to the flow. */
static inline void chunk_init(struct chunk *chunk)
{
	job_init(&chunk->job);
	memset(&chunk->footprint, 0,
	       offsetof(struct chunk, next) - offsetof(struct chunk, footprint));
	chunk->payloads[SOURCE_INPUT] = chunk->payloads[SOURCE_RESULTS] = (struct payload){0};
}
