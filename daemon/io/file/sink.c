#include "io/file/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "settings/settings.h"

#define MAX_NUMBER 1000000 /* Of files that want one name. */

/* The temporary files that a fatal signal must remove. */
static _Atomic(const char *) unfinished[SETTINGS_MAX_OUTPUTS];

void sink_remove_unfinished(void)
{
	for (size_t i = 0; i < ARRAY_LENGTH(unfinished); i++) {
		const char *path = unfinished[i];
		if (path != NULL)
			unlink(path);
	}
}

static void remove_and_die(int number)
{
	sink_remove_unfinished();
	signal(number, SIG_DFL);
	raise(number);
}

static void replace_unfinished(const char *old, const char *path)
{
	size_t index = 0;
	for (; unfinished[index] != old; index++)
		REQUIRE(index + 1 < ARRAY_LENGTH(unfinished));
	unfinished[index] = path;
}

static void remove_on_signal(const char *path)
{
	static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
	replace_unfinished(NULL, path);
	for (size_t i = 0; i < ARRAY_LENGTH(fatal); i++) {
		struct sigaction current;
		if (sigaction(fatal[i], NULL, &current) == 0 && current.sa_handler == SIG_DFL)
			signal(fatal[i], remove_and_die);
	}
}

static bool is_same(const struct stat *file, const struct stat *other)
{
	return file->st_dev == other->st_dev && file->st_ino == other->st_ino;
}

static void name_temporary(struct sink *sink)
{
	char name[64];
	snprintf(name, sizeof(name), ".structpipe-%d-%llx", getpid(),
		 (unsigned long long)clock_now());
	sink->temporary = file_beside(sink->target, name);
	remove_on_signal(sink->temporary);
}

/* A file without a name vanishes however the process ends, but naming it takes /proc. */
static int open_hidden(struct sink *sink, mode_t mode)
{
	char *folder = file_beside(sink->target, ".");
	int fd = access("/proc/self/fd", X_OK) == 0
			 ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)
			 : -1;
	free(folder);
	if (fd >= 0)
		return fd;
	name_temporary(sink);
	return open(sink->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

static int open_replacement(struct sink *sink)
{
	if (access(sink->target, W_OK) != 0)
		return -1;
	sink->replaces = true;
	int fd = open_hidden(sink, 0600);
	if (fd >= 0)
		file_inherit_rights(fd, sink->target);
	return fd;
}

static bool names_stdout(const char *path)
{
	return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static int open_path(struct sink *sink, const char *path)
{
	if (names_stdout(path))
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	struct stat status;
	bool exists = stat(path, &status) == 0;
	if (!exists && (errno != ENOENT || path[0] == '\0'))
		return -1;
	if (exists && !S_ISREG(status.st_mode))
		return open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	sink->target = file_follow_links(path);
	return exists ? open_replacement(sink) : open_hidden(sink, 0666);
}

static int write_failed(const struct sink *sink, struct error *error)
{
	return error_errno(error, "cannot write %s", sink->name);
}

int sink_open(struct sink *sink, const char *path, struct error *error)
{
	*sink = (struct sink){.name = memory_strdup(names_stdout(path) ? "standard output" : path)};
	sink->fd = open_path(sink, path);
	return sink->fd >= 0 ? 0 : write_failed(sink, error);
}

static int make_folder_for(const char *path, struct error *error)
{
	char *folder = file_beside(path, "");
	int rc = 0;
	if (folder[0] != '\0' && access(folder, F_OK) != 0)
		rc = file_make_folder(folder, 0777, error);
	free(folder);
	if (rc != 0)
		error_prefix(error, "cannot write %s", path);
	return rc;
}

/* "a.csv", "a_001.csv" and so on, which sort in that order. */
static char *numbered(const char *path, unsigned number)
{
	const char *extension = strrchr(path, '.');
	if (extension == NULL || strchr(extension, '/') != NULL)
		extension = strchr(path, '\0');
	return number == 0 ? memory_strdup(path)
			   : memory_printf("%.*s_%03u%s", (int)(extension - path), path, number,
					   extension);
}

int sink_create(struct sink *sink, const char *path, struct error *error)
{
	*sink = (struct sink){.fd = -1, .is_live = true};
	struct stat status;
	int rc = make_folder_for(path, error);
	if (rc != 0)
		return rc;
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(error, EINVAL, "cannot write %s: it is not a regular file", path);
	for (unsigned number = 0; sink->fd < 0; number++) {
		free(sink->name);
		sink->name = numbered(path, number);
		sink->fd = open(sink->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
		if (sink->fd < 0 && (errno != EEXIST || number == MAX_NUMBER))
			return write_failed(sink, error);
	}
	return 0;
}

int sink_write(struct sink *sink, const struct iovec *blocks, size_t count, struct error *error)
{
	while (count > 0) {
		ssize_t done = writev(sink->fd, blocks, (int)MIN(count, IOV_MAX));
		if (done < 0 && errno != EINTR)
			return write_failed(sink, error);
		size_t left = (size_t)MAX(done, 0);
		for (; count > 0 && left >= blocks->iov_len; blocks++, count--) {
			left -= blocks->iov_len;
			sink->size += (off_t)blocks->iov_len;
		}
		if (count == 0 || left == 0)
			continue;
		errno = -file_write_all(sink->fd, (char *)blocks->iov_base + left,
					blocks->iov_len - left);
		if (errno != 0)
			return write_failed(sink, error);
		sink->size += (off_t)blocks->iov_len;
		blocks++;
		count--;
	}
	return 0;
}

int sink_rewrite(struct sink *sink, off_t offset, const struct iovec *block, struct error *error)
{
	ssize_t done = pwritev(sink->fd, block, 1, offset);
	if (done >= 0)
		errno = ENOSPC;
	return done == (ssize_t)block->iov_len ? 0 : write_failed(sink, error);
}

void sink_cut(struct sink *sink, off_t size)
{
	if (ftruncate(sink->fd, size) == 0 && lseek(sink->fd, size, SEEK_SET) == size)
		sink->size = size;
	else
		sink->size = -1;
}

bool sink_is_intact(const struct sink *sink)
{
	struct stat status;
	return fstat(sink->fd, &status) == 0 && status.st_nlink > 0 && status.st_size == sink->size;
}

static void forget_temporary(struct sink *sink)
{
	replace_unfinished(sink->temporary, NULL);
	free(sink->temporary);
	sink->temporary = NULL;
}

int sink_commit(struct sink *sink, struct error *error)
{
	/* The old file may go only once the new one would survive a power cut. */
	if (sink->replaces && fdatasync(sink->fd) != 0)
		return write_failed(sink, error);
	if (sink->target != NULL && sink->temporary == NULL) {
		char self[32];
		snprintf(self, sizeof(self), "/proc/self/fd/%d", sink->fd);
		name_temporary(sink);
		if (linkat(AT_FDCWD, self, AT_FDCWD, sink->temporary, AT_SYMLINK_FOLLOW) != 0)
			return write_failed(sink, error);
	}
	/* A network file system may report a full disk as late as this. */
	int rc = close(sink->fd);
	sink->fd = -1;
	if (rc != 0 || (sink->target != NULL && rename(sink->temporary, sink->target) != 0))
		return write_failed(sink, error);
	if (sink->target != NULL)
		forget_temporary(sink);
	return 0;
}

void sink_close(struct sink *sink)
{
	if (sink->fd >= 0)
		close(sink->fd);
	if (sink->temporary != NULL) {
		unlink(sink->temporary);
		forget_temporary(sink);
	}
	free(sink->target);
	free(sink->name);
}

void sink_remove(struct sink *sink)
{
	struct stat ours;
	struct stat named;
	if (fstat(sink->fd, &ours) == 0 && lstat(sink->name, &named) == 0 && is_same(&ours, &named))
		unlink(sink->name);
}

static bool find(const char *path, int dash, struct stat *status)
{
	return (strcmp(path, "-") == 0 ? fstat(dash, status) : stat(path, status)) == 0;
}

int sink_check_distinct(const char *input, const char *output, struct error *error)
{
	struct stat in;
	struct stat out;
	if (!find(input, STDIN_FILENO, &in) || !find(output, STDOUT_FILENO, &out) ||
	    !S_ISREG(in.st_mode) || !is_same(&in, &out))
		return 0;
	return error_set(error, EINVAL,
			 "%s and %s are the same file; the results would replace the input", input,
			 output);
}

/* What is there; or, for a file yet to be made, its folder and in *name its name. */
static bool locate(const char *path, struct stat *status, char **name)
{
	if (find(path, STDOUT_FILENO, status))
		return strcmp(path, "/dev/null") != 0;
	char *target = file_follow_links(path);
	char *folder = file_beside(target, ".");
	bool found = stat(folder, status) == 0;
	*name = memory_strdup(basename(target));
	free(folder);
	free(target);
	return found;
}

int sink_check_apart(const char *output, const char *other, struct error *error)
{
	struct stat places[2];
	char *names[2] = {NULL, NULL};
	bool same = locate(output, &places[0], &names[0]) && locate(other, &places[1], &names[1]) &&
		    is_same(&places[0], &places[1]) &&
		    (names[0] == NULL || names[1] == NULL ? names[0] == names[1]
							  : strcmp(names[0], names[1]) == 0);
	free(names[0]);
	free(names[1]);
	return same ? error_set(error, EINVAL,
				"%s and %s are the same file; each output needs its own", output,
				other)
		    : 0;
}
