#include "compile/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"

/* An entry is its content followed by the content's digest. */
#define DIGEST_LENGTH (sizeof(struct digest) - 1)
#define ENTRY_SUFFIX ".compiled"
#define WORK_PREFIX "structpipe-work-"
#define ABANDONED_AFTER_S 3600

static int remove_one(const char *path, const struct stat *status UNUSED, int type UNUSED,
		      struct FTW *walk UNUSED)
{
	remove(path);
	return 0;
}

static void remove_tree(const char *path)
{
	nftw(path, remove_one, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static const char *absolute_variable(const char *name)
{
	const char *value = getenv(name);
	return value != NULL && value[0] == '/' ? value : NULL;
}

static char *default_folder(void)
{
	const char *value = absolute_variable("CACHE_DIRECTORY");
	if (value != NULL) /* systemd joins several with colons. */
		return memory_printf("%.*s", (int)strcspn(value, ":"), value);
	value = absolute_variable("XDG_CACHE_HOME");
	if (value != NULL)
		return memory_printf("%s/structpipe", value);
	value = absolute_variable("HOME");
	return value != NULL ? memory_printf("%s/.cache/structpipe", value) : NULL;
}

static int check_private(const char *folder, struct error *error)
{
	struct stat status;
	if (stat(folder, &status) != 0)
		return error_errno(error, "cannot use the cache folder %s", folder);
	if (status.st_uid != geteuid())
		return error_set(error, EPERM,
				 "the cache folder %s belongs to another user, and structpipe runs "
				 "the code in it; set transform.cache to a folder of your own",
				 folder);
	if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
		return error_set(error, EPERM,
				 "others can write to the cache folder %s, and structpipe runs the "
				 "code in it; use chmod go-w, or set transform.cache to another",
				 folder);
	return 0;
}

static int make_work_folder(struct cache *cache, const char *parent, struct error *error)
{
	char *path = memory_printf("%s/" WORK_PREFIX "XXXXXX", parent);
	if (mkdtemp(path) == NULL) {
		int rc = error_errno(error, "cannot write to the folder %s", parent);
		free(path);
		return rc;
	}
	cache->work = path;
	return 0;
}

static int open_folder(struct cache *cache, const char *folder, bool *unsafe, struct error *error)
{
	int rc = file_make_folder(folder, 0700, error);
	if (rc < 0)
		return rc;
	char *real = realpath(folder, NULL);
	if (real == NULL)
		return error_errno(error, "cannot use the cache folder %s", folder);
	rc = check_private(real, error);
	*unsafe = rc < 0;
	if (rc == 0)
		rc = make_work_folder(cache, real, error);
	if (rc == 0)
		cache->folder = real;
	else
		free(real);
	return rc;
}

int cache_open(struct cache *cache, const char *folder, struct error *error)
{
	*cache = (struct cache){.limit = CACHE_LIMIT};
	bool unsafe = false;
	if (folder != NULL)
		return open_folder(cache, folder, &unsafe, error);

	char *usual = default_folder();
	if (usual != NULL) {
		int rc = open_folder(cache, usual, &unsafe, error);
		free(usual);
		if (rc == 0 || unsafe)
			return rc;
		log_debug("compiling without a cache: %s", error->text);
	}
	const char *temporary = absolute_variable("TMPDIR");
	return make_work_folder(cache, temporary != NULL ? temporary : "/tmp", error);
}

void cache_close(struct cache *cache)
{
	if (cache->work != NULL)
		remove_tree(cache->work);
	free(cache->work);
	free(cache->folder);
	*cache = (struct cache){0};
}

bool cache_get(const struct cache *cache, const struct digest *key, struct blob *content)
{
	*content = (struct blob){0};
	if (cache->folder == NULL)
		return false;
	char *path = memory_printf("%s/%s" ENTRY_SUFFIX, cache->folder, key->hex);
	struct error ignored;
	struct blob entry;
	bool hit =
		file_read(path, cache->limit, &entry, &ignored) == 0 && entry.size >= DIGEST_LENGTH;
	if (hit) {
		entry.size -= DIGEST_LENGTH;
		hit = strcmp(sha256_of(entry.data, entry.size).hex, entry.data + entry.size) == 0;
	}
	if (hit) {
		entry.data[entry.size] = '\0';
		*content = entry;
		utimensat(AT_FDCWD, path, NULL, 0);
	} else {
		free(entry.data);
	}
	free(path);
	return hit;
}

struct entry {
	char *path;
	size_t size;
	struct timespec used;
};

static int newest_first(const void *left, const void *right)
{
	const struct timespec *a = &((const struct entry *)left)->used;
	const struct timespec *b = &((const struct entry *)right)->used;
	if (a->tv_sec != b->tv_sec)
		return a->tv_sec < b->tv_sec ? 1 : -1;
	return (a->tv_nsec < b->tv_nsec) - (a->tv_nsec > b->tv_nsec);
}

static bool is_entry(const char *name)
{
	return strspn(name, "0123456789abcdef") == DIGEST_LENGTH &&
	       strcmp(name + DIGEST_LENGTH, ENTRY_SUFFIX) == 0;
}

/* Touches only names of our own making: the folder may hold a user's files too. */
static void trim(const struct cache *cache)
{
	DIR *listing = opendir(cache->folder);
	if (listing == NULL)
		return;
	struct entry *entries = NULL;
	size_t count = 0;
	for (struct dirent *item; (item = readdir(listing)) != NULL;) {
		struct stat status;
		if (fstatat(dirfd(listing), item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
			continue;
		char *path = file_resolve(cache->folder, item->d_name);
		if (is_entry(item->d_name)) {
			entries = memory_resize(entries, count + 1, sizeof(*entries));
			entries[count++] =
				(struct entry){path, (size_t)status.st_size, status.st_mtim};
			continue;
		}
		if (strncmp(item->d_name, WORK_PREFIX, strlen(WORK_PREFIX)) == 0 &&
		    time(NULL) - status.st_mtime > ABANDONED_AFTER_S)
			remove_tree(path);
		free(path);
	}
	closedir(listing);

	if (count > 0)
		qsort(entries, count, sizeof(*entries), newest_first);
	size_t total = 0;
	for (size_t i = 0; i < count; i++) {
		total += entries[i].size;
		if (total > cache->limit)
			unlink(entries[i].path);
		free(entries[i].path);
	}
	free(entries);
}

static int write_entry(const char *path, const struct blob *content)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	int rc = file_write_all(fd, content->data, content->size);
	if (rc == 0)
		rc = file_write_all(fd, sha256_of(content->data, content->size).hex, DIGEST_LENGTH);
	if (close(fd) != 0 && rc == 0)
		rc = -errno;
	return rc;
}

void cache_put(const struct cache *cache, const struct digest *key, const struct blob *content)
{
	if (cache->folder == NULL || content->size + DIGEST_LENGTH > cache->limit)
		return;
	char *draft = file_resolve(cache->work, "entry");
	char *path = memory_printf("%s/%s" ENTRY_SUFFIX, cache->folder, key->hex);
	int rc = write_entry(draft, content);
	if (rc == 0 && rename(draft, path) != 0)
		rc = -errno;
	if (rc < 0)
		log_warning("cannot keep compiled code in %s: %s", cache->folder, strerror(-rc));
	free(path);
	free(draft);
	trim(cache);
}
