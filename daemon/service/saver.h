/* Starts the engine from state.file, and keeps that file up to date without holding up the loop.
 * Loop thread only. */
#pragma once

#include "flow/flow.h"

struct saver;

struct saver_totals {
	bool enabled;
	uint64_t saves, failures;
	uint64_t age;        /* In ns: of the state in the file, or else of the daemon. */
	const char *failure; /* Of the latest save, or NULL. Valid until the loop next runs. */
};

/* Locks the file and restores what it holds. *created stays NULL if there is nothing to save. */
int saver_create(uv_loop_t *loop, const struct settings *settings, struct engine *engine,
		 struct saver **created, struct error *error);

/* Asks the flow for an image every state.interval. Accepts NULL, like the last two. */
void saver_start(struct saver *saver, struct flow *flow);

/* For flow_config.saved. */
void saver_take(struct saver *saver, struct image *image);

struct saver_totals saver_totals(const struct saver *saver);

/* Once the flow has ended. Frees it and calls closed when the last save is over, which may be at
 * once; failure is NULL or why that save failed. */
void saver_close(struct saver *saver, void (*closed)(void *context, const char *failure),
		 void *context);
