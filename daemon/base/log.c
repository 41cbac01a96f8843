#include "base/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define MAX_TEXT 10000
#define LIMIT_BURST 5
#define LIMIT_WINDOW (10 * NS_PER_S)

static const struct {
	const char *journal, *plain;
} prefixes[] = {
	[LOG_LEVEL_ERROR] = {"<3>", "error: "},
	[LOG_LEVEL_WARNING] = {"<4>", "warning: "},
	[LOG_LEVEL_INFO] = {"<6>", ""},
	[LOG_LEVEL_DEBUG] = {"<7>", "debug: "},
};

static atomic_int threshold = LOG_LEVEL_INFO;

void log_set_level(enum log_level level)
{
	threshold = (int)level;
}

/* The variable alone is not proof: a child inherits it even when its output is redirected. */
static bool writing_to_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	if (stream == NULL || fstat(STDERR_FILENO, &status) != 0)
		return false;
	char ours[48];
	snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	return strcmp(stream, ours) == 0;
}

static void write_lines(enum log_level level, const char *text)
{
	char *lines = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&lines, &size);
	if (out == NULL)
		return;
	bool journal = writing_to_journal();
	fputs(journal ? prefixes[level].journal : prefixes[level].plain, out);
	for (const unsigned char *at = (const unsigned char *)text; *at != '\0'; at++) {
		if (*at == '\n' && at[1] == '\0')
			break;
		if (*at == '\n')
			fprintf(out, "\n%s  ", journal ? prefixes[level].journal : "");
		else if ((*at < ' ' && *at != '\t') || *at == 0x7f)
			fprintf(out, "\\x%02x", *at);
		else
			fputc(*at, out);
	}
	fputc('\n', out);
	if (fclose(out) == 0)
		fwrite(lines, 1, size, stderr);
	free(lines);
}

void log_write(enum log_level level, const char *format, ...)
{
	if ((int)level > threshold)
		return;
	char text[MAX_TEXT];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	write_lines(level, text);
}

void log_limited(struct log_limit *limit, const char *format, ...)
{
	uint64_t now = clock_now();
	if (limit->written == 0 || now - limit->window_start >= LIMIT_WINDOW) {
		limit->window_start = now;
		limit->written = 0;
	}
	if (limit->written == LIMIT_BURST) {
		limit->skipped++;
		return;
	}
	limit->written++;

	char text[MAX_TEXT];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (limit->skipped > 0)
		log_warning("%s (and %" PRIu64 " more like it)", text, limit->skipped);
	else
		log_warning("%s", text);
	limit->skipped = 0;
}
