/* Records to a file or a pipe of any format. One thread at a time; calls block. */
#pragma once

#include "io/file/format.h"
#include "layout/layout.h"

struct recorder;

/* "-" is standard output. FORMAT_AUTO goes by the extension, and is otherwise text for a terminal
 * and raw for the rest. path and layout outlive the recorder. */
int recorder_open(const char *path, const struct layout *layout, enum format format,
		  struct recorder **opened, struct error *error);

/* Holds nothing back from a pipe. */
int recorder_write(struct recorder *recorder, const void *records, size_t count,
		   struct error *error);

/* Completes the file and gives it its name. */
int recorder_commit(struct recorder *recorder, struct error *error);

/* Without a commit, no file is left and an existing one is as it was. */
void recorder_close(struct recorder *recorder);

bool recorder_is_terminal(const struct recorder *recorder);
