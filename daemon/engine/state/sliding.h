/* The closed panes of a step whose windows slide, for as long as a window needs them. A window goes
 * by the number of its last pane. */
#pragma once

#include "base/guard.h"
#include "compile/step.h"
#include "engine/state/image.h"

struct sliding {
	struct entries *panes; /* In order, each sorted and not empty. */
	size_t count;
	int64_t next; /* The windows before it have left. */
};

#define SLIDING_START ((struct sliding){.next = INT64_MIN})

void sliding_finish(struct sliding *sliding);

/* Copies sorted entries, of panes after those that it has. */
void sliding_add(struct sliding *sliding, const struct entries *closed);

/* Finds the next window that has records and ends before a pane, and counts it as having left. */
bool sliding_find(struct sliding *sliding, const struct step *step, int64_t before,
		  int64_t *window);

/* Makes the entries of the window just found, which the caller finishes. The thread has a guard. */
enum guard_result sliding_merge(const struct sliding *sliding, const struct step *step,
				int64_t window, struct entries *merged);

void sliding_copy(const struct sliding *sliding, struct store_image *image);
