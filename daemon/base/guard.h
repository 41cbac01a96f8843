/* Runs a user's code so that a crash or an endless loop in it is a result, not the end of the
 * process. The code is abandoned where it stands, so it must hold no lock and own nothing. */
#pragma once

#include <stdint.h>

enum guard_result {
	GUARD_OK,
	GUARD_BAD_ACCESS, /* A stack overflow too. */
	GUARD_ARITHMETIC,
	GUARD_TRAP,
	GUARD_TIMEOUT,
};

/* The calling thread may use guard_run between these two. A run is stopped after timeout_ns of
 * CPU time, give or take a quarter. */
void guard_thread_init(uint64_t timeout_ns);
void guard_thread_finish(void);

/* Makes no system call unless the code fails. */
enum guard_result guard_run(void (*code)(void *), void *argument);

/* "divided by zero": reads on from "the transform". */
const char *guard_describe(enum guard_result result);
