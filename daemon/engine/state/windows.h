/* The way out of a step with windows: makes windows of its closed panes, and takes their results
 * through the steps that follow. That is done on the CPU, by one pass at a time. */
#pragma once

#include "engine/pass.h"
#include "engine/state/image.h"
#include "engine/state/window_bounds.h"

struct windows;

/* NULL when out of memory. */
struct windows *windows_create(const struct transform *transform, size_t group,
			       struct order *order);
void windows_destroy(struct windows *windows);
void windows_break(struct windows *windows);

/* Before the first pass. */
void windows_restore(struct windows *windows, const struct store_image *image);

/* Every pass calls this once, on a thread with a guard. It takes the entries that the pass has
 * closed, which are sorted, and are all that there were before a pane. False if the order is
 * broken.
 */
bool windows_emit(struct windows *windows, const struct pass *pass, struct entries *closed,
		  int64_t closed_before);

/* Whether a closed pane's values are results as soon as they have their bounds, which for pane p
 * are p and p + windows_span. */
static inline bool windows_are_panes(const struct keeping *keeping)
{
	return keeping->slides <= 1 && keeping->timing.source != TIME_MESSAGE;
}

struct window_bounds windows_bounds(const struct keeping *keeping);
int64_t windows_span(const struct pass *pass, size_t group);

/* In place of windows_emit, for such results. It releases them. */
bool windows_emit_results(struct windows *windows, const struct pass *pass,
			  struct job_results *results);
