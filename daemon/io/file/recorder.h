/* Records to a file or a pipe of any format. One thread at a time; calls block. */
#pragma once

#include "io/file/format.h"
#include "io/file/sink.h"
#include "layout/layout.h"

struct recorder;

/* For a file that appears when it is complete, or for a pipe: "-" is standard output. FORMAT_AUTO
 * goes by the extension, and is otherwise text for a terminal and raw for the rest. */
int recorder_open(const char *path, const struct layout *layout, enum format format,
		  struct recorder **opened, struct error *error);

/* For a live file, as in sink_create, in the format of its extension. It is complete after each
 * write, and a write that fails leaves it as it was. */
int recorder_create(const char *path, const struct layout *layout, struct recorder **created,
		    struct error *error);

/* Both hold nothing back. Each block is whole records. */
int recorder_write(struct recorder *recorder, const void *records, size_t count,
		   struct error *error);
int recorder_write_blocks(struct recorder *recorder, const struct iovec *blocks, size_t count,
			  struct error *error);

/* Completes the file and gives it its name. */
int recorder_commit(struct recorder *recorder, struct error *error);

/* Without a commit, no file is left but a live one that has records. Accepts NULL. */
void recorder_close(struct recorder *recorder);

bool recorder_is_terminal(const struct recorder *recorder);
const struct sink *recorder_sink(const struct recorder *recorder);
