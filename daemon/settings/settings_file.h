/* The syntax of a settings file: which "key = value" stands in which section, on which line. */
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef int settings_entry_fn(void *context, const char *section, const char *key,
			      const char *value, int line, struct error *error);

/* Calls entry for each one, with the section in lower case up to its first dot, until one fails.
 * Errors start with "name:line". text is changed, and text[size] must be NUL. */
int settings_file_parse(const char *name, char *text, size_t size, settings_entry_fn *entry,
			void *context, struct error *error);
