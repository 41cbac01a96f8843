#include "settings/settings_file.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "base/text.h"

struct parser {
	char *rest; /* NULL after the last line. */
	int line, lines_read;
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
	return text_trim(line);
}

/* The name in a line "[name]"; NULL, with the line unchanged, for any other. */
static char *cut_section(char *line)
{
	char *end = strchr(line, ']');
	if (line[0] != '[' || end == NULL || end[1] != '\0')
		return NULL;
	*end = '\0';
	for (char *at = line; *at != '\0' && *at != '.'; at++)
		*at = (char)tolower((unsigned char)*at);
	return text_trim(line + 1);
}

static int parse_line(char *line, struct settings_entry *entry, struct error *error)
{
	const char *section = cut_section(line);
	if (section != NULL) {
		*entry = (struct settings_entry){.section = section};
		return 0;
	}
	char *equals = line + strcspn(line, "=:");
	if (line[0] == '[' || *equals != '=' || equals == line)
		return error_set(error, EINVAL, "expected [section] or key = value, not '%s'",
				 text_escape(line, strlen(line)).text);
	*equals = '\0';
	entry->key = text_trim(line);
	char *value = text_trim(equals + 1);
	/* A parameter keeps its quotes, which tell text from a list of numbers. */
	entry->value = strcmp(entry->section, "params") == 0 ? value : text_unquote(value);
	return 0;
}

int settings_file_parse(const char *name, char *text, size_t size, settings_entry_fn *on_entry,
			void *context, struct error *error)
{
	if (memchr(text, '\0', size) != NULL)
		return error_set(error, EINVAL, "%s is UTF-16 or binary; save it as UTF-8", name);
	struct parser parser = {.rest = text};
	if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
		parser.rest += 3;
	struct settings_entry entry = {.section = ""};
	int rc = 0;
	while (rc == 0 && parser.rest != NULL) {
		char *line = next_line(&parser);
		if (line[0] == '\0')
			continue;
		rc = parse_line(line, &entry, error);
		if (rc == 0 && entry.key != NULL)
			rc = on_entry(context, &entry, parser.line, error);
	}
	if (rc != 0)
		error_prefix(error, "%s:%d", name, parser.line);
	return rc;
}
