/* Runs another program, without a shell. Any thread. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A program and its arguments. It starts zeroed. */
struct command {
	char **words; /* Ends with NULL. */
	size_t count;
};

/* Adds one word. */
void command_add(struct command *command, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds each of the words that spaces separate. Never for text that a user wrote. */
void command_add_flags(struct command *command, const char *flags);
void command_finish(struct command *command);

/* Runs the command in the C locale, with folder as its TMPDIR, and kills it and its children after
 * timeout_ns. Returns its exit status, with the start of what it printed in *output for the caller
 * to free, or a negative errno if it did not get as far as exiting. */
int command_run(const struct command *command, const char *folder, uint64_t timeout_ns,
		char **output, struct error *error);

/* For a process that is about to end: kills the commands that are running, with their children, and
 * makes later ones fail. */
void command_stop_all(void);
