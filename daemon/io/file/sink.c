#include "io/file/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

/* The temporary file that a fatal signal must remove. A command has one output. */
static _Atomic(const char *) unfinished;

static void remove_and_die(int number)
{
	const char *path = unfinished;
	if (path != NULL)
		unlink(path);
	signal(number, SIG_DFL);
	raise(number);
}

static void remove_on_signal(const char *path)
{
	static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
	unfinished = path;
	for (size_t i = 0; i < ARRAY_LENGTH(fatal); i++) {
		struct sigaction current;
		if (sigaction(fatal[i], NULL, &current) == 0 && current.sa_handler == SIG_DFL)
			signal(fatal[i], remove_and_die);
	}
}

static char *beside(const char *path, const char *name)
{
	const char *slash = strrchr(path, '/');
	return memory_printf("%.*s%s", slash != NULL ? (int)(slash + 1 - path) : 0, path, name);
}

/* Unlike realpath, it follows a link to a file that does not exist yet. */
static char *follow_links(const char *path)
{
	char *current = memory_strdup(path);
	for (int depth = 0; depth < MAXSYMLINKS; depth++) {
		char link[PATH_MAX] = "";
		if (readlink(current, link, sizeof(link) - 1) < 0)
			break;
		char *next = link[0] == '/' ? memory_strdup(link) : beside(current, link);
		free(current);
		current = next;
	}
	return current;
}

static void name_temporary(struct sink *sink)
{
	char name[64];
	snprintf(name, sizeof(name), ".structpipe-%d-%llx", getpid(),
		 (unsigned long long)clock_now());
	sink->temporary = beside(sink->target, name);
	remove_on_signal(sink->temporary);
}

/* A file without a name vanishes however the process ends, but naming it takes /proc. */
static int open_hidden(struct sink *sink, mode_t mode)
{
	char *folder = beside(sink->target, ".");
	int fd = access("/proc/self/fd", X_OK) == 0
			 ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)
			 : -1;
	free(folder);
	if (fd >= 0)
		return fd;
	name_temporary(sink);
	return open(sink->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

static int open_replacement(struct sink *sink, const struct stat *old)
{
	if (access(sink->target, W_OK) != 0)
		return -1;
	sink->replaces = true;
	int fd = open_hidden(sink, 0600);
	if (fd < 0)
		return fd;
	/* Another group must not inherit the old one's rights. */
	bool same_group = fchown(fd, old->st_uid, old->st_gid) == 0 ||
			  fchown(fd, (uid_t)-1, old->st_gid) == 0;
	fchmod(fd, old->st_mode & (same_group ? 0777 : 0707));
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
	sink->target = follow_links(path);
	return exists ? open_replacement(sink, &status) : open_hidden(sink, 0666);
}

static int write_failed(const struct sink *sink, struct error *error)
{
	return error_errno(error, "cannot write %s", sink->name);
}

int sink_open(struct sink *sink, const char *path, struct error *error)
{
	*sink = (struct sink){.name = names_stdout(path) ? "standard output" : path};
	int fd = open_path(sink, path);
	if (fd < 0)
		return write_failed(sink, error);
	sink->out = fdopen(fd, "w");
	if (sink->out != NULL)
		return 0;
	int rc = write_failed(sink, error);
	close(fd);
	return rc;
}

int sink_flush(struct sink *sink, struct error *error)
{
	return fflush(sink->out) == 0 && !ferror(sink->out) ? 0 : write_failed(sink, error);
}

static void forget_temporary(struct sink *sink)
{
	unfinished = NULL;
	free(sink->temporary);
	sink->temporary = NULL;
}

int sink_commit(struct sink *sink, struct error *error)
{
	int rc = sink_flush(sink, error);
	if (rc != 0 || sink->target == NULL)
		return rc;
	/* The old file may go only once the new one would survive a power cut. */
	if (sink->replaces && fdatasync(fileno(sink->out)) != 0)
		return write_failed(sink, error);
	if (sink->temporary == NULL) {
		char self[32];
		snprintf(self, sizeof(self), "/proc/self/fd/%d", fileno(sink->out));
		name_temporary(sink);
		if (linkat(AT_FDCWD, self, AT_FDCWD, sink->temporary, AT_SYMLINK_FOLLOW) != 0)
			return write_failed(sink, error);
	}
	/* A network file system may report a full disk as late as this. */
	rc = fclose(sink->out);
	sink->out = NULL;
	if (rc != 0 || rename(sink->temporary, sink->target) != 0)
		return write_failed(sink, error);
	forget_temporary(sink);
	return 0;
}

void sink_close(struct sink *sink)
{
	if (sink->out != NULL)
		fclose(sink->out);
	if (sink->temporary != NULL) {
		unlink(sink->temporary);
		forget_temporary(sink);
	}
	free(sink->target);
}

int sink_check_distinct(const char *input, const char *output, struct error *error)
{
	struct stat in;
	struct stat out;
	if ((strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &in) : stat(input, &in)) != 0 ||
	    (strcmp(output, "-") == 0 ? fstat(STDOUT_FILENO, &out) : stat(output, &out)) != 0 ||
	    !S_ISREG(in.st_mode) || in.st_dev != out.st_dev || in.st_ino != out.st_ino)
		return 0;
	return error_set(error, EINVAL,
			 "%s and %s are the same file; the results would replace the input", input,
			 output);
}
