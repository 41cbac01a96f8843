/* What the flow needs from an output. Loop thread only, and nothing here may block. */
#pragma once

#include "compile/transform.h"
#include "flow/input.h"

enum outcome {
	OUTCOME_SENT,    /* The output has it, and holds the buffer for as long as it needs to. */
	OUTCOME_IGNORED, /* A notice that is not for this output. */
	/* The flow offers the same chunk again once the output is ready. */
	OUTCOME_AWAITS_CONSUMER,
	OUTCOME_AWAITS_ROOM,
	OUTCOME_AWAITS_SERVER,
	OUTCOME_AWAITS_DISK,
	/* Dropped. */
	OUTCOME_NO_CONSUMER,
	OUTCOME_CONSUMER_FULL,
	OUTCOME_DISK_BEHIND,
	OUTCOME_SERVER_BEHIND,
	OUTCOME_UNWANTED,
	OUTCOME_CLIENT_GONE,
	OUTCOME_CLIENT_STALLED,
};

static inline bool outcome_waits(enum outcome outcome)
{
	return outcome >= OUTCOME_AWAITS_CONSUMER && outcome <= OUTCOME_AWAITS_DISK;
}

struct unsent {
	size_t bytes, records;
};

struct output_state {
	struct peer_counts peers;
	struct unsent unsent;        /* Sent as far as the flow knows, and still in the process. */
	uint64_t records_stranded;   /* Unsent when a consumer left. */
	uint64_t records_suppressed; /* Sent, and left out because a replay made them again. */
	const char *failure;         /* Why it cannot write at present, or NULL. */
};

struct output;

/* Those marked optional may be NULL. */
struct output_ops {
	/* *count chunks, this one and those after it, will be offered in this turn. The outcome is
	 * for as many as it leaves in *count: 1, unless it joins them. */
	enum outcome (*write)(struct output *self, const struct chunk *chunk, size_t *count);
	/* Optional. Takes the place of write for a chunk that was rejected. Never waits. */
	void (*skip)(struct output *self, const struct chunk *chunk);
	/* Optional. It has had all that came before this marker, and nothing after it. */
	void (*mark)(struct output *self, const struct chunk *marker);
	/* Whether a chunk that had to wait should be offered again. Runs last before the loop
	 * sleeps, with waiting telling if there is one; the output must then wake the loop when it
	 * has room. */
	bool (*ready)(struct output *self, bool waiting);

	/* Optional. A drain has begun. */
	void (*begin_drain)(struct output *self);
	/* It has been offered the last chunk. Runs again and again until it no longer waits. */
	enum progress (*finish)(struct output *self);
	/* The drain is out of time: logs what is undelivered, with so many records not yet offered.
	 */
	void (*give_up)(struct output *self, size_t held_records);

	/* Optional. About twice a second. */
	void (*review)(struct output *self);
	/* Fills in a zeroed state. */
	void (*state)(struct output *self, struct output_state *state);
	/* Optional. What a peer needs to know, for the control socket; or NULL. */
	json_t *(*describe)(struct output *self);
	/* Discards what is unsent. With work under way, it frees itself when that ends. */
	void (*destroy)(struct output *self);
};

struct output {
	const struct output_ops *ops;
	/* Its peers can read results where the input's client had them put, so it needs no copy. */
	bool takes_references;
};

/* What starts a line of the log about it: nothing for [output], or "output.NAME: ". */
struct output_label {
	char text[96];
};

struct output_label output_label(const struct output_settings *settings);

/* Of the records that it gets. */
static inline const struct layout *output_layout(const struct output_settings *settings,
						 const struct transform *transform)
{
	return transform->plan.streams[transform_stream_of(transform, settings)].layout;
}
