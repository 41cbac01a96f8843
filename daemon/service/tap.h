/* A control connection's tap: a watch, and the memory file through which its records go. Loop
 * thread only. */
#pragma once

#include <jansson.h>

#include "engine/engine.h"

/* It starts zeroed. */
struct tap {
	struct watch *watch; /* NULL until it is open. */
	size_t record_size;
	int fd;
};

/* Both fill the file and describe it in *reply: with the records' layout, and then with the records
 * that have come since the last time. */
int tap_open(struct tap *tap, struct engine *engine, const char *from, json_t **reply,
	     struct error *error);
int tap_fill(struct tap *tap, struct engine *engine, json_t **reply, struct error *error);

void tap_finish(struct tap *tap, struct engine *engine);
