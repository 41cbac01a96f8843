/* When send may send: at once, at a --rate, or as a capture was recorded. */
#pragma once

#include "cli/cli.h"

enum pace_kind {
	PACE_DEFAULT,
	PACE_NONE,
	PACE_RATE,
	PACE_RECORDED
};

struct pace {
	enum pace_kind kind;
	double rate;          /* Records a second. */
	bool slow_by_default; /* The receiver cannot hold a sender back. */

	uint64_t due;                /* Of the last message; 0 before the first. */
	double owed;                 /* The ns that its records take. */
	uint64_t last_at, latest_at; /* When it was captured; 0 before a capture's first. */
};

int pace_init(struct pace *pace, const struct cli *cli, bool slow_by_default, struct error *error);

/* Sleeps until a message of so many records is due. captured_at is 0 unless it is from a capture.
 */
void pace_wait(struct pace *pace, size_t records, uint64_t captured_at);
