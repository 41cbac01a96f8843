#include "io/file/lines.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define BLOCK (256 * KIB)
#define MAX_LINE (64 * MIB)

int lines_init(struct lines *lines, struct source *source, struct error *error)
{
	*lines = (struct lines){.source = source, .text = memory_alloc(1, 1), .capacity = 1};
	int rc = source_peek(source, 4, 4, error);
	if (rc != 0 || source->end < 2)
		return rc;
	const char *first = source->ahead;
	const char *encoding = NULL;
	if (source->end >= 4 && memcmp(first, "\xff\xfe\0\0", 4) == 0)
		encoding = "UTF-32LE";
	else if (source->end >= 4 && memcmp(first, "\0\0\xfe\xff", 4) == 0)
		encoding = "UTF-32BE";
	else if (memcmp(first, "\xff\xfe", 2) == 0 || (first[0] != '\0' && first[1] == '\0'))
		encoding = "UTF-16LE";
	else if (memcmp(first, "\xfe\xff", 2) == 0 || (first[0] == '\0' && first[1] != '\0'))
		encoding = "UTF-16BE";
	if (encoding == NULL)
		return 0;
	lines->converter = iconv_open("UTF-8", encoding);
	if ((intptr_t)lines->converter == -1)
		return error_errno(error, "cannot read %s as %s", source->name, encoding);
	lines->converts = true;
	lines->encoded = memory_alloc(BLOCK, 1);
	return 0;
}

void lines_finish(struct lines *lines)
{
	if (lines->converts)
		iconv_close(lines->converter);
	free(lines->encoded);
	free(lines->text);
}

static int convert(struct lines *lines, struct error *error)
{
	char *in = lines->encoded;
	char *out = lines->text + lines->end;
	size_t room = lines->capacity - lines->end - 1; /* Less a NUL. */
	bool stopped =
		iconv(lines->converter, &in, &lines->encoded_size, &out, &room) == (size_t)-1;
	if (stopped && (errno != EINVAL || lines->ended))
		return error_set(error, EINVAL,
				 "%s starts like UTF-16 or UTF-32 but is cut short or is not text",
				 lines->source->name);
	memmove(lines->encoded, in, lines->encoded_size);
	lines->end = (size_t)(out - lines->text);
	return 0;
}

static int read_more(struct lines *lines, struct error *error)
{
	lines->end -= lines->next;
	memmove(lines->text, lines->text + lines->next, lines->end);
	lines->start = lines->next = 0;
	if (lines->end > MAX_LINE)
		return error_set(error, EINVAL, "%s:%" PRIu64 ": the line is longer than %s",
				 lines->source->name, lines->number + 1, text_size(MAX_LINE).text);
	/* UTF-8 takes at most three bytes where UTF-16 takes two. */
	if (lines->capacity < lines->end + 2 * BLOCK) {
		lines->capacity = 2 * (lines->end + BLOCK);
		lines->text = memory_resize(lines->text, lines->capacity, 1);
	}
	char *into =
		lines->converts ? lines->encoded + lines->encoded_size : lines->text + lines->end;
	ssize_t got = source_read(lines->source, into, BLOCK - lines->encoded_size, 1, error);
	if (got < 0)
		return (int)got;
	lines->ended = got == 0;
	*(lines->converts ? &lines->encoded_size : &lines->end) += (size_t)got;
	return lines->converts ? convert(lines, error) : 0;
}

int lines_next(struct lines *lines, const char **line, size_t *length, struct error *error)
{
	size_t size = 0;
	lines->after_crlf = false;
	for (;;) {
		if (lines->after_cr && lines->next < lines->end) {
			lines->after_crlf = lines->text[lines->next] == '\n';
			lines->next += lines->after_crlf;
			lines->after_cr = false;
		}
		const char *text = lines->text + lines->next;
		size_t left = lines->end - lines->next;
		lines->text[lines->end] = '\0';
		size += strcspn(text + size, "\r\n");
		if (size < left && text[size] == '\0')
			return error_set(error, EINVAL,
					 "%s:%" PRIu64
					 ": there is a NUL byte, so this is not CSV text",
					 lines->source->name, lines->number + 1);
		if (size < left || lines->ended) {
			size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
			*line = left > 0 ? text + mark : NULL;
			*length = size - mark;
			lines->number += left > 0;
			lines->unfinished = size == left;
			lines->after_cr = size < left && text[size] == '\r';
			lines->start = lines->next;
			lines->next += MIN(size + 1, left);
			return 0;
		}
		int rc = read_more(lines, error);
		if (rc != 0)
			return rc;
	}
}

bool lines_are_ready(const struct lines *lines)
{
	/* The byte after a CR may be the rest of the same line end. */
	size_t from = MIN(lines->next + lines->after_cr, lines->end);
	return lines->source->is_regular ||
	       memchr(lines->text + from, '\n', lines->end - from) != NULL ||
	       source_is_ready(lines->source);
}
