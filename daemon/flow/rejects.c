#include "flow/rejects.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

/* Names sort by age. Nothing else in the folder is counted or removed. */
#define NAME_PATTERN "rejected-????????T??????.?????????Z-*.bin"
#define BLOCK_BYTES (4 * KIB) /* The least that a file costs. */
#define MAX_WAITING_BYTES (32 * MIB)

struct entry {
	struct buffer *payload; /* Until it is written. */
	char *path;
	size_t cost;
	STAILQ_ENTRY(entry) link;
};

STAILQ_HEAD(entry_list, entry);

struct rejects {
	uv_loop_t *loop;
	const char *folder;
	size_t max_size;
	struct entry_list waiting;
	size_t waiting_bytes;
	struct log_limit skip_log;
	bool busy;
	void (*closed)(void *context); /* Set once it is closing. */
	void *context;
	/* While busy, these belong to the thread that writes. */
	uv_work_t work;
	struct entry_list writing, kept; /* The payloads are let go of on the loop. */
	size_t kept_bytes;
	struct log_limit write_log;
};

static struct entry *entry_create(const struct rejects *rejects, const char *name, size_t size)
{
	struct entry *entry = memory_alloc(1, sizeof(*entry));
	entry->path = file_resolve(rejects->folder, name);
	entry->cost = MAX(size, MIN(BLOCK_BYTES, rejects->max_size));
	return entry;
}

static void entry_destroy(struct entry *entry)
{
	buffer_put(entry->payload);
	free(entry->path);
	free(entry);
}

static void remember(struct rejects *rejects, struct entry *entry)
{
	STAILQ_INSERT_TAIL(&rejects->kept, entry, link);
	rejects->kept_bytes += entry->cost;
}

static void forget_oldest(struct rejects *rejects)
{
	struct entry *oldest = STAILQ_FIRST(&rejects->kept);
	STAILQ_REMOVE_HEAD(&rejects->kept, link);
	rejects->kept_bytes -= oldest->cost;
	entry_destroy(oldest);
}

static void write_entries(uv_work_t *work)
{
	struct rejects *rejects = work->data;
	struct entry *entry = NULL;
	STAILQ_FOREACH(entry, &rejects->writing, link) {
		while (rejects->kept_bytes + entry->cost > rejects->max_size) {
			unlink(STAILQ_FIRST(&rejects->kept)->path);
			forget_oldest(rejects);
		}
		struct error error;
		if (file_create(entry->path, 0640, entry->payload->data, entry->payload->size,
				&error) == 0)
			remember(rejects,
				 entry_create(rejects, basename(entry->path), entry->cost));
		else
			log_limited(&rejects->write_log, "a rejected payload is not kept: %s",
				    error.text);
	}
}

static void destroy(struct rejects *rejects)
{
	while (!STAILQ_EMPTY(&rejects->kept))
		forget_oldest(rejects);
	free(rejects);
}

static void write_waiting(uv_work_t *work, int status UNUSED)
{
	struct rejects *rejects = work->data;
	for (struct entry *entry; (entry = STAILQ_FIRST(&rejects->writing)) != NULL;) {
		STAILQ_REMOVE_HEAD(&rejects->writing, link);
		entry_destroy(entry);
	}
	rejects->busy = !STAILQ_EMPTY(&rejects->waiting);
	STAILQ_CONCAT(&rejects->writing, &rejects->waiting);
	rejects->waiting_bytes = 0;
	if (rejects->busy)
		REQUIRE(uv_queue_work(rejects->loop, work, write_entries, write_waiting) == 0);
	else if (rejects->closed != NULL)
		rejects_close(rejects, rejects->closed, rejects->context);
}

void rejects_keep(struct rejects *rejects, struct buffer *payload, const char *reason)
{
	size_t size = payload->size;
	if (size > rejects->max_size || rejects->waiting_bytes > MAX_WAITING_BYTES) {
		log_limited(&rejects->skip_log, "a rejected payload of %s is not kept: %s",
			    text_size(size).text,
			    size > rejects->max_size ? "it is over rejects.max_size"
						     : "they come faster than they can be written");
		return;
	}
	struct timespec now;
	struct tm utc;
	clock_gettime(CLOCK_REALTIME, &now);
	char stamp[32];
	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &utc));
	char name[128];
	snprintf(name, sizeof(name), "rejected-%s.%09ldZ-%s.bin", stamp, now.tv_nsec, reason);

	struct entry *entry = entry_create(rejects, name, size);
	entry->payload = buffer_hold(payload);
	STAILQ_INSERT_TAIL(&rejects->waiting, entry, link);
	rejects->waiting_bytes += entry->cost;
	if (!rejects->busy)
		write_waiting(&rejects->work, 0);
}

static int is_ours(const struct dirent *file)
{
	return fnmatch(NAME_PATTERN, file->d_name, 0) == 0;
}

static int find_earlier_files(struct rejects *rejects, struct error *error)
{
	struct dirent **files = NULL;
	int count = scandir(rejects->folder, &files, is_ours, alphasort);
	if (count < 0)
		return error_errno(error, "cannot read %s", rejects->folder);
	for (int i = 0; i < count; i++) {
		char *path = file_resolve(rejects->folder, files[i]->d_name);
		struct stat status;
		if (lstat(path, &status) == 0)
			remember(rejects,
				 entry_create(rejects, files[i]->d_name, (size_t)status.st_size));
		free(path);
		free(files[i]);
	}
	free(files);
	return 0;
}

int rejects_create(uv_loop_t *loop, const struct settings *settings, struct rejects **created,
		   struct error *error)
{
	struct rejects *rejects = memory_alloc(1, sizeof(*rejects));
	rejects->loop = loop;
	rejects->folder = settings->rejects_directory.value;
	rejects->max_size = settings->rejects_max_size;
	rejects->work.data = rejects;
	STAILQ_INIT(&rejects->waiting);
	STAILQ_INIT(&rejects->writing);
	STAILQ_INIT(&rejects->kept);

	int rc = file_make_folder(rejects->folder, 0750, error);
	if (rc == 0 && access(rejects->folder, W_OK) != 0)
		rc = error_errno(error, "cannot write in %s", rejects->folder);
	if (rc == 0)
		rc = find_earlier_files(rejects, error);
	if (rc == 0) {
		*created = rejects;
		return 0;
	}
	error_prefix(error, "%s", settings->rejects_directory.origin);
	destroy(rejects);
	return rc;
}

void rejects_close(struct rejects *rejects, void (*closed)(void *context), void *context)
{
	if (rejects != NULL && rejects->busy) {
		rejects->closed = closed;
		rejects->context = context;
		return;
	}
	if (rejects != NULL)
		destroy(rejects);
	closed(context);
}
