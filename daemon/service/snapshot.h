/* The whole service at one moment, from which metrics and status are made. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "engine/engine.h"
#include "flow/flow.h"
#include "flow/regions.h"

/* The texts are valid until the loop next runs. */
struct snapshot {
	uint64_t taken_at, started_at;
	struct flow_state flow;
	struct region_totals shared_memory;
	struct engine_stats engine;
	const char *transform;
	size_t in_size, out_size;
	uint64_t reloads, failed_reloads;
	bool draining;
	const char *sickness; /* Why it is not healthy, or NULL. */
};
