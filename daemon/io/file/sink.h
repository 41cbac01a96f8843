/* Where output goes, unbuffered. One thread at a time; calls block. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "base/error.h"

struct sink {
	char *name; /* For messages. */
	int fd;
	off_t size;      /* Bytes written. */
	bool is_live;    /* From sink_create. */
	char *target;    /* The path behind any symbolic links; NULL when written in place. */
	char *temporary; /* NULL while the file has no name. */
	bool replaces;
};

/* A regular file is written out of sight and takes its name only when it is complete. A device, a
 * FIFO or "-", which is standard output, is written in place. Close it even on failure. */
int sink_open(struct sink *sink, const char *path, struct error *error);

/* A live file: a new one that grows in sight, in folders that are made as needed. If the name is
 * taken, it gets a number. Close it even on failure. */
int sink_create(struct sink *sink, const char *path, struct error *error);

int sink_write(struct sink *sink, const struct iovec *blocks, size_t count, struct error *error);

/* Over bytes that were written before. */
int sink_rewrite(struct sink *sink, off_t offset, const struct iovec *block, struct error *error);

/* Closes the file, and gives it its name if it has none. */
int sink_commit(struct sink *sink, struct error *error);

/* Without a commit, no file but a live one is left, and an existing one is as it was. */
void sink_close(struct sink *sink);

/* For a process that ends without closing its sinks. Safe while they are being written. */
void sink_remove_unfinished(void);

/* These three are for a live file. It is no longer intact once somebody has deleted or resized it,
 * or a cut has failed. */
void sink_cut(struct sink *sink, off_t size);
bool sink_is_intact(const struct sink *sink);
void sink_remove(struct sink *sink);

/* Each fails if both paths, either of which may be "-", lead to one file. */
int sink_check_distinct(const char *input, const char *output, struct error *error);
int sink_check_apart(const char *output, const char *other, struct error *error);
