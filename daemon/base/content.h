/* Tells text and well-known formats from raw values, on libmagic. Any thread; it blocks. */
#pragma once

#include <stddef.h>

#include "base/error.h"

#define CONTENT_SAMPLE (4 * KIB) /* Only so much of a file's start counts. */

/* Each is also those before it. Raw values often pass for mere text, but hardly ever for more. */
enum content_text {
	CONTENT_BINARY,
	CONTENT_TEXT,
	CONTENT_NUMBERS,   /* Lines, and a number that stands by itself. */
	CONTENT_DELIMITED, /* Commas, semicolons or tabs. */
};

struct content {
	const char *format; /* Such as "WAV"; or NULL. */
	enum content_text text;
};

int content_identify(const void *bytes, size_t size, struct content *content, struct error *error);
