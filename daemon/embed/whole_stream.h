/* Runs records that lie in memory through an engine, as a stream from its start to its end. */
#pragma once

#include "embed/embed.h"
#include "engine/engine.h"

/* Takes the first count of the call's records, and fills in its outcome from that tap. */
int whole_stream_run(uv_loop_t *loop, struct engine *engine, size_t tap, struct embed_call *call,
		     size_t count, struct error *error);

/* Waits until no thread works for the engine, which may be NULL. It takes no more jobs. */
void whole_stream_stop(uv_loop_t *loop, struct engine *engine);
