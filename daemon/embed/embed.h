/* The engine inside another program, for structpipe.run in Python. That is its only caller, and
 * ships with it, so this is no stable interface. One thread at a time; all calls block. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

#define EMBED_API __attribute__((visibility("default")))

struct embedded;

/* _engine.py repeats this layout. */
struct embed_call {
	const void *records;
	size_t count;
	void *results;       /* With room for embed_room; unused where that is 0. */
	atomic_int cancel;   /* Any thread may set it. The call then fails. */
	size_t result_count; /* The rest is the outcome. */
	void *grown;         /* The results if there was no room; for embed_free. */
	char *losses;        /* For a warning, or NULL; likewise. */
};

/* config, source and output may be NULL. source is C text, in place of the settings' transform.
 * Each override is "section.key=value", and NULL ends them. */
EMBED_API int embed_open(const char *config, const char **overrides, const char *source,
			 const char *output, struct embedded **opened, struct error *error);
EMBED_API void embed_close(struct embedded *self);

/* JSON: the dtypes "input" and "output", "time_units" by field, and the "files" that it was made
 * from, each a list of bytes. Valid until it is closed. */
EMBED_API const char *embed_describe(const struct embedded *self);

/* The most results of so many records; 0 if the steps cannot say. */
EMBED_API size_t embed_room(const struct embedded *self, size_t count);

/* The records are a whole stream: state starts from zeros, and every window closes at their end.
 * After a failure it can only be closed. */
EMBED_API int embed_run(struct embedded *self, struct embed_call *call, struct error *error);
EMBED_API void embed_free(void *memory);
