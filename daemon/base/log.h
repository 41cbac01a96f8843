/* The log, on standard error. Any thread may write to it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/util.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG,
};

void log_set_level(enum log_level level);

/* From now on no caller waits for the log's reader: a thread writes, and when too much is waiting
 * for it, the oldest entries are lost. */
void log_start_queue(void);

/* Waits for the queue to empty, for a second at most. exit does this too, and _exit does not. */
void log_flush(void);

/* Those that gave way in the queue, or whose write failed. */
uint64_t log_lost_entries(void);

/* Each line of the message gets the level as a prefix, in the journal's form when standard error
 * is the journal, and other control characters are escaped. Pass a peer's text through
 * text_escape first, so that it cannot start a line. */
void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)

/* The rate limit of one kind of warning. It starts zeroed and belongs to one thread. */
struct log_limit {
	uint64_t window_start;
	uint64_t skipped;
	unsigned written;
};

/* Writes a burst of warnings, then none for a while; the next one says how many were left out. */
void log_limited(struct log_limit *limit, const char *format, ...) PRINTF_LIKE(2, 3);
