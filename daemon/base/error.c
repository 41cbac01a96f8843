#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void require_failed(const char *condition, const char *file, int line)
{
	fprintf(stderr, "structpipe: internal error at %s:%d: %s\n", file, line, condition);
	abort();
}

static void append_cause(struct error *error, const char *cause)
{
	size_t used = strlen(error->text);
	size_t room = sizeof(error->text) - used;
	if (room > 3)
		snprintf(error->text + used, room, ": %.*s", (int)room - 3, cause);
}

void error_format(struct error *error, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
}

int error_format_errno(struct error *error, const char *format, ...)
{
	int code = errno;
	va_list args;
	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
	append_cause(error, strerror(code));
	return -code;
}

void error_prefix(struct error *error, const char *format, ...)
{
	struct error cause = *error;
	va_list args;
	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
	append_cause(error, cause.text);
}

void error_append(struct error *error, const char *format, ...)
{
	size_t length = strlen(error->text);
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(error->text + length, sizeof(error->text) - length, format, arguments);
	va_end(arguments);
}
