#include "base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

#define MAX_TEXT 10000
#define LIMIT_BURST 5
#define LIMIT_WINDOW (10 * NS_PER_S)
#define MAX_QUEUED_BYTES (256 * KIB)
#define FLUSH_PATIENCE_S 1

static const struct {
	const char *journal, *plain;
} prefixes[] = {
	[LOG_LEVEL_ERROR] = {"<3>", "error: "},
	[LOG_LEVEL_WARNING] = {"<4>", "warning: "},
	[LOG_LEVEL_INFO] = {"<6>", ""},
	[LOG_LEVEL_DEBUG] = {"<7>", "debug: "},
};

static atomic_int threshold = LOG_LEVEL_INFO;

struct entry {
	char *lines;
	size_t size;
	STAILQ_ENTRY(entry) link;
};

static struct {
	atomic_bool started;
	_Atomic uint64_t lost;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	STAILQ_HEAD(, entry) entries;
	size_t bytes;        /* With the entry that is being written. */
	uint64_t unreported; /* Entries that gave way since one was last taken. */
} queue = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.changed = PTHREAD_COND_INITIALIZER,
	.entries = STAILQ_HEAD_INITIALIZER(queue.entries),
};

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

/* NULL without memory. */
static struct entry *entry_create(enum log_level level, const char *text)
{
	char *lines = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&lines, &size);
	if (out == NULL)
		return NULL;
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
	struct entry *entry = fclose(out) == 0 ? malloc(sizeof(*entry)) : NULL;
	if (entry != NULL)
		*entry = (struct entry){.lines = lines, .size = size};
	else
		free(lines);
	return entry;
}

static void entry_destroy(struct entry *entry)
{
	free(entry->lines);
	free(entry);
}

/* Takes the entry. It avoids stdio, whose lock exit would wait for. */
static void write_entry(struct entry *entry)
{
	if (entry == NULL)
		return;
	for (size_t done = 0; done < entry->size;) {
		ssize_t wrote = write(STDERR_FILENO, entry->lines + done, entry->size - done);
		if (wrote > 0) {
			done += (size_t)wrote;
		} else if (wrote < 0 && (errno == EAGAIN || errno == EINTR)) {
			poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
		} else {
			queue.lost++;
			break;
		}
	}
	entry_destroy(entry);
}

static struct entry *take_oldest(void)
{
	struct entry *entry = STAILQ_FIRST(&queue.entries);
	STAILQ_REMOVE_HEAD(&queue.entries, link);
	return entry;
}

/* The oldest give way, because the last lines say how the daemon ended. */
static void queue_entry(struct entry *entry)
{
	pthread_mutex_lock(&queue.lock);
	queue.bytes += entry->size;
	while (queue.bytes > MAX_QUEUED_BYTES && !STAILQ_EMPTY(&queue.entries)) {
		struct entry *oldest = take_oldest();
		queue.bytes -= oldest->size;
		queue.lost++;
		queue.unreported++;
		entry_destroy(oldest);
	}
	STAILQ_INSERT_TAIL(&queue.entries, entry, link);
	pthread_cond_broadcast(&queue.changed);
	pthread_mutex_unlock(&queue.lock);
}

static void report_gap(uint64_t count)
{
	char *text = memory_printf(
		"the log was not read in time, and %" PRIu64 " entries are missing here", count);
	write_entry(entry_create(LOG_LEVEL_WARNING, text));
	free(text);
}

static void *write_queue(void *argument UNUSED)
{
	pthread_setname_np(pthread_self(), "log");
	pthread_mutex_lock(&queue.lock);
	for (;;) {
		while (STAILQ_EMPTY(&queue.entries))
			pthread_cond_wait(&queue.changed, &queue.lock);
		struct entry *entry = take_oldest();
		size_t size = entry->size;
		uint64_t gap = queue.unreported;
		queue.unreported = 0;
		pthread_mutex_unlock(&queue.lock);
		if (gap > 0)
			report_gap(gap);
		write_entry(entry);
		pthread_mutex_lock(&queue.lock);
		queue.bytes -= size;
		pthread_cond_broadcast(&queue.changed);
	}
	return NULL;
}

void log_start_queue(void)
{
	/* A file waits for no reader, and written at once it keeps the lines before a crash. */
	struct stat status;
	if (fstat(STDERR_FILENO, &status) == 0 && S_ISREG(status.st_mode))
		return;
	pthread_t thread;
	REQUIRE(pthread_create(&thread, NULL, write_queue, NULL) == 0);
	REQUIRE(atexit(log_flush) == 0);
	queue.started = true;
}

void log_flush(void)
{
	struct timespec deadline;
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += FLUSH_PATIENCE_S;
	pthread_mutex_lock(&queue.lock);
	while (queue.bytes > 0 &&
	       pthread_cond_clockwait(&queue.changed, &queue.lock, CLOCK_MONOTONIC, &deadline) == 0)
		continue;
	pthread_mutex_unlock(&queue.lock);
}

uint64_t log_lost_entries(void)
{
	return queue.lost;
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
	struct entry *entry = entry_create(level, text);
	if (entry != NULL && queue.started)
		queue_entry(entry);
	else
		write_entry(entry);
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
