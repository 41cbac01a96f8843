/* A function that can fail returns 0 or a negative errno, and describes the cause for the user in
 * a struct error that its caller owns. */
#pragma once

#include "base/util.h"

struct error {
	char text[8192]; /* Room for a compiler's diagnostics; longer text is cut. */
};

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Describes a failure and yields -code. A macro, so that analysers see that it is never 0. */
#define error_set(error, code, ...) (error_format(error, __VA_ARGS__), -(code))

int error_format_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

static inline int error_negative(int code)
{
	return code < 0 ? code : -1;
}

/* Describes a failure, adds ": " and errno's text, and yields -errno. */
#define error_errno(error, ...) error_negative(error_format_errno(error, __VA_ARGS__))

/* Puts context and ": " before the cause that error already holds. */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts more, such as the cure, right after the cause. */
void error_append(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
