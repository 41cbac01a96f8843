#include "settings/settings_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

/* inih cuts long lines, takes indented ones for continuations, keeps "#" comments in values and
 * gives its handler no line number. So it is fed clean lines without their values, which wait
 * here for the handler. */
struct parser {
	char *rest;
	int line, lines_read;
	char *value;
	bool awaiting_entry;
	settings_entry_fn *entry;
	void *context;
	struct error *error;
	int rc;
};

/* Text copied from a web page has no-break spaces where it shows spaces. Quotes keep them. */
static void replace_no_break_spaces(char *line)
{
	bool quoted = false;
	char *to = line;
	for (const char *at = line; *at != '\0'; at++) {
		quoted ^= *at == '"';
		bool no_break = !quoted && at[0] == '\xc2' && at[1] == '\xa0';
		*to++ = (char)(no_break ? ' ' : *at);
		at += no_break;
	}
	*to = '\0';
}

static void cut_comment(char *line)
{
	bool quoted = false;
	for (char *at = line; *at != '\0'; at++) {
		quoted ^= *at == '"';
		bool starts_word = at == line || isspace((unsigned char)at[-1]);
		if (!quoted && starts_word && (*at == '#' || *at == ';')) {
			*at = '\0';
			return;
		}
	}
}

static char *next_physical_line(struct parser *parser)
{
	char *line = parser->rest;
	char *end = line + strcspn(line, "\r\n");
	parser->rest = *end == '\0' ? NULL : end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
	*end = '\0';
	parser->lines_read++;
	replace_no_break_spaces(line);
	cut_comment(line);
	return text_trim(line);
}

/* A line that ends in a backslash goes on in the next. */
static char *next_line(struct parser *parser)
{
	char *line = next_physical_line(parser);
	parser->line = parser->lines_read;
	size_t length = strlen(line);
	while (length > 0 && line[length - 1] == '\\' && parser->rest != NULL) {
		line[length - 1] = ' ';
		const char *more = next_physical_line(parser);
		size_t added = strlen(more);
		memmove(line + length, more, added + 1);
		length += added;
	}
	return line;
}

static char *refuse_line(struct parser *parser, const char *line)
{
	parser->rc = error_set(parser->error, EINVAL, "expected [section] or key = value, not '%s'",
			       text_escape(line, strlen(line)).text);
	return NULL;
}

static char *feed_line(char *buffer, int size, void *stream)
{
	struct parser *parser = stream;
	if (parser->rc == 0 && parser->awaiting_entry)
		return refuse_line(parser, parser->value);
	if (parser->rc != 0 || parser->rest == NULL)
		return NULL;
	char *line = next_line(parser);
	size_t length = strlen(line);
	if (line[0] == '[') {
		if (strchr(line, ']') != line + length - 1)
			return refuse_line(parser, line);
	} else if (length > 0) {
		length = strcspn(line, "=:");
		if (line[length] != '=' || length == 0)
			return refuse_line(parser, line);
		length++;
	}
	if (length + 2 > (size_t)size)
		return refuse_line(parser, line);
	snprintf(buffer, (size_t)size, "%.*s\n", (int)length, line);
	parser->awaiting_entry = length > 0 && line[0] != '[';
	parser->value = text_trim(line + length);
	return buffer;
}

static int on_entry(void *user, const char *section, const char *key, const char *value UNUSED)
{
	struct parser *parser = user;
	parser->awaiting_entry = false;
	char lower[64];
	snprintf(lower, sizeof(lower), "%s", section);
	for (char *at = lower; *at != '\0' && *at != '.'; at++)
		*at = (char)tolower((unsigned char)*at);
	const char *name = text_trim(lower);
	/* A parameter keeps its quotes, which tell text from a list of numbers. */
	if (strcmp(name, "params") != 0)
		parser->value = text_unquote(parser->value);
	parser->rc = parser->entry(parser->context, name, key, parser->value, parser->line,
				   parser->error);
	return parser->rc == 0;
}

int settings_file_parse(const char *name, char *text, size_t size, settings_entry_fn *entry,
			void *context, struct error *error)
{
	if (memchr(text, '\0', size) != NULL)
		return error_set(error, EINVAL, "%s is UTF-16 or binary; save it as UTF-8", name);
	struct parser parser = {.rest = text, .entry = entry, .context = context, .error = error};
	if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
		parser.rest += 3;
	int status = ini_parse_stream(feed_line, &parser, on_entry, &parser);
	if (parser.rc == 0 && status != 0)
		parser.rc = error_set(error, EINVAL, "expected [section] or key = value");
	if (parser.rc != 0)
		error_prefix(error, "%s:%d", name, parser.line);
	return parser.rc;
}
