/* A partition's thread. It claims the partition, restores its checkpoint, reads ahead of the loop
 * and writes the checkpoints that the loop gives it. The calls are the loop's. */
#pragma once

#include "flow/flow.h"
#include "io/cluster/bell.h"
#include "io/cluster/identity.h"
#include "io/cluster/manifest.h"

/* What a member's partitions have in common. It outlives them. */
struct membership {
	struct flow *flow;
	struct broker *broker;
	const char *id;
	uint64_t results; /* As in a manifest. */
	/* As the flow numbers them. NULL for one that is not to topics. */
	struct output *outputs[SETTINGS_MAX_OUTPUTS];
	size_t read_ahead; /* In bytes. */
	uv_async_t *wake;  /* Whenever a keeper has news. */
};

/* An entry of the input. Without data it only moves the cursor. */
struct arrival {
	struct chunk chunk;
	struct entry entry;
	STAILQ_ENTRY(arrival) link;
};

STAILQ_HEAD(arrivals, arrival);

/* A checkpoint, whose results the outputs have stored. */
struct save {
	struct cursor cursor;
	struct mark marks[SETTINGS_MAX_OUTPUTS];
	struct image *image; /* Or NULL. The keeper takes it. */
	uint64_t taken_at;
	bool is_last; /* It hands the partition over. */
};

enum keeper_phase {
	KEEPER_CLAIMING,
	KEEPER_READING,
	KEEPER_STOPPED, /* It waits for keeper_retire. */
	KEEPER_ENDED,
};

struct keeper {
	const struct membership *membership;
	unsigned partition;
	_Atomic enum keeper_phase phase;
	_Atomic uint64_t epoch, lag, saved_at;
	atomic_bool is_saving;

	/* From KEEPER_READING on, until keeper_retire. */
	struct order *order; /* NULL if the steps remember nothing. */
	struct appender *appenders[SETTINGS_MAX_OUTPUTS];
	struct cursor start;

	/* From KEEPER_STOPPED on: 0 if it was handed over, -ECANCELED if it was told to stop,
	 * -ESTALE if it is another's. */
	int rc;
	struct error error;

	/* Private. */
	pthread_t thread;
	atomic_bool stop, is_retired, has_arrivals;
	struct bell bell;
	struct arrivals arrivals; /* These three are under its lock. */
	size_t arrived_bytes, arrived_count;
	struct save save;
	struct retry retry;
	struct topic *input, *ledger;
	struct manifest manifest;
	struct pieces pieces;
};

void keeper_start(struct keeper *keeper, const struct membership *membership, unsigned partition);

/* Appends what has been read. */
void keeper_take(struct keeper *keeper, struct arrivals *arrivals, size_t *count);
void keeper_discard(const struct keeper *keeper, struct arrivals *arrivals);

/* Unless it is saving. */
void keeper_save(struct keeper *keeper, const struct save *save);

void keeper_stop(struct keeper *keeper);

/* Nothing uses its order or its appenders any more. */
void keeper_retire(struct keeper *keeper);

/* Blocks, unless it has ended. */
void keeper_finish(struct keeper *keeper);
