/* Shutting down without loss: read until the input is quiet, deliver what was read, and have each
 * consumer confirm that it has arrived. Loop thread only. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "service/pipeline.h"

struct drain;

/* done runs once, from the loop. Unless complete, the log has said what is undelivered. */
struct drain *drain_start(uv_loop_t *loop, struct pipeline *pipeline,
			  const struct settings *settings,
			  void (*done)(void *context, bool complete), void *context);

/* Brings the deadline forward to now. */
void drain_give_up(struct drain *drain);

void drain_destroy(struct drain *drain);
