/* A progress bar on standard error, if that is a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress_bar {
	uint64_t start, next_draw;
	bool enabled, drawn;
};

/* wanted is false when records go to the terminal too. */
void progress_start(struct progress_bar *progress, bool wanted);

/* share runs from 0 to 1, and is negative when the end is unknown. */
void progress_update(struct progress_bar *progress, uint64_t records, double share);

/* Takes the bar away, and returns the seconds since the start. */
double progress_finish(struct progress_bar *progress);
