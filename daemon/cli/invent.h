/* Made-up records of a transform's input, on which its steps have something to do. */
#pragma once

#include "io/file/format.h"

/* They are layout_fill_random's, except that text is one of a few words, and that input.sequence
 * and the steps' times go up. A count of 0 is a small file's worth. */
int invent_file(const struct settings *settings, const char *path, enum format format,
		uint64_t count, uint64_t seed, struct error *error);
