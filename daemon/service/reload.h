/* Reads the settings and compiles the transform again, off the loop, and then switches the engine
 * over between two messages. Any error leaves everything as it was. Loop thread only. */
#pragma once

#include <stdint.h>
#include <uv.h>

#include "engine/engine.h"
#include "settings/settings.h"

struct reloader;

struct reloader_config {
	uv_loop_t *loop;
	const struct settings_source *source;
	const struct settings *running;
	struct engine *engine;
	/* failure is NULL or the cause. */
	void (*done)(void *context, uint64_t number, const char *failure);
	void *context;
};

struct reloader *reloader_create(const struct reloader_config *config);

/* Frees it and calls closed, with the context, once no reload is under way, which may be at once.
 */
void reloader_close(struct reloader *reloader, void (*closed)(void *context));

/* Returns the number of the reload that will see the files as they are now. Requests made during
 * one reload share the next. */
uint64_t reloader_request(struct reloader *reloader);
