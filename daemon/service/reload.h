/* Reads the settings and compiles the transform again, or changes its parameters, off the loop,
 * and then switches the engine over between two messages. Any error leaves everything as it was.
 * Loop thread only. */
#pragma once

#include <jansson.h>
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
	/* params is that of the request; failure is NULL or the cause. */
	void (*done)(void *context, uint64_t number, const json_t *params, const char *failure);
	void *context;
};

struct reloader *reloader_create(const struct reloader_config *config);

/* Frees it and calls closed, with the context, once no reload is under way, which may be at once.
 */
void reloader_close(struct reloader *reloader, void (*closed)(void *context));

/* Requests take turns, and this returns the number of one. With params, a text for each name, it
 * changes those alone. Without, it will see the files as they are now, and reloads that are waiting
 * side by side are one. */
uint64_t reloader_request(struct reloader *reloader, json_t *params);
