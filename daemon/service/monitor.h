/* The live page on monitor.listen. Loop thread only. */
#pragma once

#include <jansson.h>

#include "engine/engine.h"

struct monitor;

/* All of it outlives the monitor. */
struct monitor_config {
	uv_loop_t *loop;
	const struct settings *settings;
	struct engine *engine;
	json_t *(*status)(void *context);
	void *context;
};

int monitor_create(const struct monitor_config *config, struct monitor **created,
		   struct error *error);

/* Accepts NULL. */
void monitor_destroy(struct monitor *monitor);
