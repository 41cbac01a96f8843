/* Builds a string with stdio. Like the rest of the bookkeeping, it aborts when memory runs out. */
#pragma once

#include <stdio.h>
#include <stdio_ext.h>

#include "base/util.h"

/* For one thread. Must not move between the two calls. */
struct writer {
	FILE *out;
	char *text;
	size_t size;
};

static inline FILE *writer_open(struct writer *writer)
{
	writer->out = open_memstream(&writer->text, &writer->size);
	REQUIRE(writer->out != NULL);
	__fsetlocking(writer->out, FSETLOCKING_BYCALLER);
	return writer->out;
}

/* The caller frees the text. */
static inline char *writer_close(struct writer *writer)
{
	REQUIRE(!ferror(writer->out) && fclose(writer->out) == 0);
	return writer->text;
}
