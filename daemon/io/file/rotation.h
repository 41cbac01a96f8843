/* The files of an output.file, one after another. One thread at a time; calls block. */
#pragma once

#include <time.h>

#include "io/file/recorder.h"

struct rotation;

struct rotation *rotation_create(const char *pattern, const struct layout *layout);

/* Accepts NULL. */
void rotation_destroy(struct rotation *rotation);

/* Makes *file, which may be NULL, the live file for records of that time: it stays, or it is
 * committed and closed and a new one takes its place. After a failure it may be NULL. */
int rotation_turn(struct rotation *rotation, time_t time, struct recorder **file,
		  struct error *error);
