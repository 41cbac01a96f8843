/* A source as lines of UTF-8, whatever its byte-order mark and line ends. Text that is neither
 * UTF-16 nor UTF-32 passes as it is. */
#pragma once

#include <iconv.h>

#include "io/file/source.h"

struct lines {
	struct source *source;
	uint64_t number; /* Of the line last returned, from 1. */
	/* The line last returned starts at text + start; the text read ahead ends at text + end. */
	char *text;
	size_t start, next, end, capacity;
	bool ended;
	bool unfinished; /* The line last returned has no line end. */
	bool after_cr;   /* The line last returned ends in CR. */
	bool after_crlf; /* The one before it ends in CR LF. */
	bool converts;
	iconv_t converter;
	char *encoded; /* Read but not converted yet. */
	size_t encoded_size;
};

/* Finish it even on failure. */
int lines_init(struct lines *lines, struct source *source, struct error *error);
void lines_finish(struct lines *lines);

/* The next line, without its end; *line is NULL after the last. Valid until the next call. */
int lines_next(struct lines *lines, const char **line, size_t *length, struct error *error);

/* False if the next line may have to be waited for. */
bool lines_are_ready(const struct lines *lines);
