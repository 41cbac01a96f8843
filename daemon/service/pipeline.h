/* The data path on the loop: reads messages while there is room, passes them through the engine
 * and offers the results to the outlet, in order. Loop thread only. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "base/error.h"
#include "engine/engine.h"
#include "io/zmq/buffer.h"
#include "io/zmq/network.h"
#include "service/admission.h"
#include "service/counters.h"
#include "settings/settings.h"

struct pipeline;

struct pipeline_state {
	struct counters counters;
	/* Read, and neither queued for a consumer nor dropped yet. */
	size_t held_messages, held_records, held_bytes;
	struct unsent unsent; /* In ZeroMQ's queues. */
	const char *awaiting; /* What the output is waiting for, or NULL. */
	size_t landing_bytes;
	struct region_totals shared_memory;
	size_t producers, consumers;
	uint64_t refused_peers, dropped_peers;
	uint64_t last_input_at;
};

/* Takes the transform, even on failure. The settings outlive the pipeline. Blocks. */
int pipeline_create(uv_loop_t *loop, const struct settings *settings, struct transform *transform,
		    struct pipeline **created, struct error *error);

/* Opens the sockets; messages flow once the loop runs. */
int pipeline_open(struct pipeline *pipeline, struct error *error);

/* Discards what it holds. */
void pipeline_destroy(struct pipeline *pipeline);

struct engine *pipeline_engine(struct pipeline *pipeline);
struct admission *pipeline_admission(struct pipeline *pipeline);
struct network *pipeline_network(struct pipeline *pipeline);
struct pipeline_state pipeline_state(struct pipeline *pipeline);

/* Drops dead peers, and logs what lasts: a wait for the output, and queues too long for the real
 * messages. Call it about twice a second. */
void pipeline_review(struct pipeline *pipeline);

/* The steps of a drain, in order. pipeline_end is true once nothing is held or unsent. */
void pipeline_stop_reading(struct pipeline *pipeline);
bool pipeline_end(struct pipeline *pipeline);
void pipeline_close(struct pipeline *pipeline);

/* Runs the loop until the rejected payloads are on disk; pipeline_destroy does that too. */
void pipeline_flush_rejects(struct pipeline *pipeline);
