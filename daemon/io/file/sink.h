/* Where output goes. A regular file is written out of sight and takes its name only when it is
 * complete; a device, a FIFO or standard output is written in place. One thread at a time. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

struct sink {
	const char *name; /* For messages. */
	FILE *out;
	char *target;    /* The path behind any symbolic links; NULL when written in place. */
	char *temporary; /* NULL while the file has no name. */
	bool replaces;
};

/* "-" is standard output. path outlives the sink, which is to be closed even on failure. */
int sink_open(struct sink *sink, const char *path, struct error *error);

/* Fails if anything written to out so far has failed. */
int sink_flush(struct sink *sink, struct error *error);

/* Gives the file its name. */
int sink_commit(struct sink *sink, struct error *error);

/* Without a commit, no file is left and an existing one is as it was. */
void sink_close(struct sink *sink);

/* Fails if both paths, either of which may be "-", lead to one regular file. */
int sink_check_distinct(const char *input, const char *output, struct error *error);
