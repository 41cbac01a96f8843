/* The syntax of a settings file: which "key = value" stands in which section, on which line. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct settings_entry {
	const char *section; /* In lower case up to its first dot; "" before the first one. */
	const char *key, *value;
};

typedef int settings_entry_fn(void *context, const struct settings_entry *entry, int line,
			      struct error *error);

/* Calls on_entry for each one until one fails. Errors start with "name:line". text is changed, and
 * text[size] must be NUL. */
int settings_file_parse(const char *name, char *text, size_t size, settings_entry_fn *on_entry,
			void *context, struct error *error);
