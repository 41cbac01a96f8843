/* The bytes of a file or a pipe, with a look ahead. One thread at a time; calls block. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct source {
	const char *name; /* For messages. */
	int fd;
	bool is_regular;
	uint64_t origin;             /* Where in a regular file the source starts. */
	uint64_t size;               /* From there; 0 unless it is regular. */
	_Atomic uint64_t bytes_read; /* Any thread may read it. */
	const atomic_bool *cancel;   /* Or NULL. */
	char *ahead;                 /* What has been looked at but not read is [start, end). */
	size_t start, end;
	struct spread_read *spread; /* Or NULL. */
};

/* "-" is standard input. path outlives the source, which is to be closed even on failure. */
int source_open(struct source *source, const char *path, const atomic_bool *cancel,
		struct error *error);
void source_close(struct source *source);

/* Before the first read: brings the first size bytes into ahead, or as many as there are. It stops
 * short of size once it has least. */
int source_peek(struct source *source, size_t least, size_t size, struct error *error);

/* Reads up to size bytes, a multiple of unit. It returns early if a pipe runs dry at a multiple of
 * unit; any other count, 0 included, means that the source has ended. Or a negative errno. */
ssize_t source_read(struct source *source, void *bytes, size_t size, size_t unit,
		    struct error *error);

/* Reads exactly size bytes from anywhere in a regular file. */
int source_read_at(struct source *source, void *bytes, size_t size, uint64_t offset,
		   struct error *error);

/* Whether a read would return without waiting. */
bool source_is_ready(const struct source *source);
