/* What every part of the library needs: errors, time and options. Any thread. */
#pragma once

#include <stdint.h>

#include "proto/structpipe.h"

#define SUPPORT_MIB ((size_t)1 << 20)
#define SUPPORT_DEFAULT_TIMEOUT_MS 30000

/* error may be NULL. */
__attribute__((format(printf, 2, 3))) void support_describe(struct structpipe_error *error,
							    const char *format, ...);

/* Describes the failure and is -code. A macro, so that static analysis sees the value. */
#define support_fail(error, code, ...) (support_describe(error, __VA_ARGS__), -(code))
#define support_no_memory(error) support_fail(error, ENOMEM, "out of memory")
#define support_interrupted(error) support_fail(error, EINTR, "interrupted by a signal")

/* Monotonic. */
int64_t support_now_ms(void);

/* When timeout_ms from now will be; a time that never comes for a negative one. */
int64_t support_deadline(int timeout_ms);

/* Copies a caller's options, of any release, into ours. Those that it lacks are zero. */
int support_copy_options(void *ours, size_t our_size, const void *theirs, size_t their_size,
			 struct structpipe_error *error);

/* Replaces 0 with fallback, and refuses a value below least. */
int support_default(int *option, const char *name, int fallback, int least,
		    struct structpipe_error *error);

/* The options that a producer and a consumer have in common. */
int support_check_stream(size_t record_size, enum structpipe_pattern pattern, bool fixed_payload,
			 size_t payload_frame, struct structpipe_error *error);

/* list may be NULL. */
size_t support_list_length(const char *const *list);
