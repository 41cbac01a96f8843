/* The whole service at one moment, from which metrics and status are made. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "engine/engine.h"
#include "flow/flow.h"
#include "flow/regions.h"
#include "service/saver.h"

/* A step, or several that were fused. */
struct step_snapshot {
	const char *name;
	struct group_stats totals;
	size_t held_records;    /* Of its source, towards an incomplete one of its own. */
	const char *cpu_reason; /* A label of docs/operating.md; NULL on the GPU. */

	bool keeps, has_keys, has_windows, has_watermark, time_is_float;
	size_t keys, max_keys, open_windows;
	long double watermark; /* In the units of the time field. */
};

struct step_snapshot snapshot_step(const struct engine *engine, size_t group);

/* The texts are valid until the loop next runs. */
struct snapshot {
	uint64_t taken_at, started_at;
	struct flow_state flow;
	struct region_totals shared_memory;
	struct engine_stats engine;
	const char *transform;
	const struct layout *params_layout; /* Or NULL. */
	const void *params;
	struct step_snapshot steps[PLAN_MAX_GROUPS];
	size_t step_count; /* 0 for a lone function. */
	size_t in_size, out_size;
	struct saver_totals saver;
	uint64_t reloads, failed_reloads;
	bool draining;
	const char *sickness; /* Why it is not healthy, or NULL. */
};
