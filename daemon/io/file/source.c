#include "io/file/source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/memory.h"
#include "io/file/spread_read.h"

#define CANCEL_CHECK_MS 50

int source_open(struct source *source, const char *path, const atomic_bool *cancel,
		struct error *error)
{
	bool is_stdin = strcmp(path, "-") == 0;
	*source = (struct source){
		.name = is_stdin ? "standard input" : path,
		.fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			       : open(path, O_RDONLY | O_CLOEXEC),
		.cancel = cancel,
	};
	struct stat status;
	if (source->fd < 0 || fstat(source->fd, &status) != 0)
		return error_errno(error, "cannot read %s", source->name);
	source->is_regular = S_ISREG(status.st_mode);
	if (source->is_regular) {
		off_t origin = lseek(source->fd, 0, SEEK_CUR);
		source->origin = (uint64_t)MAX(origin, 0);
		source->size = (uint64_t)MAX(status.st_size - origin, 0);
		posix_fadvise(source->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
		source->spread = spread_read_create(source->fd, cores_available());
	} else if (S_ISFIFO(status.st_mode)) {
		/* Fewer wake-ups, where the system allows it. */
		fcntl(source->fd, F_SETPIPE_SZ, (int)MIB);
	}
	return 0;
}

void source_close(struct source *source)
{
	spread_read_destroy(source->spread);
	if (source->fd >= 0)
		close(source->fd);
	free(source->ahead);
}

static bool wait_for_bytes(const struct source *source, int ms)
{
	return source->is_regular || poll(&(struct pollfd){source->fd, POLLIN, 0}, 1, ms) > 0;
}

bool source_is_ready(const struct source *source)
{
	return source->start < source->end || wait_for_bytes(source, 0);
}

/* Where a spread read fails, a plain one finds the end of the file or the error. */
static ssize_t read_once(const struct source *source, char *bytes, size_t size)
{
	off_t at = source->spread != NULL ? lseek(source->fd, 0, SEEK_CUR) : -1;
	if (at < 0 || !spread_read(source->spread, bytes, size, (uint64_t)at))
		return read(source->fd, bytes, size);
	return lseek(source->fd, (off_t)size, SEEK_CUR) < 0 ? -1 : (ssize_t)size;
}

static ssize_t read_some(struct source *source, char *bytes, size_t size, struct error *error)
{
	while (source->cancel == NULL || !*source->cancel) {
		if (!wait_for_bytes(source, CANCEL_CHECK_MS))
			continue;
		ssize_t got = read_once(source, bytes, size);
		if (got >= 0) {
			source->bytes_read += (uint64_t)got;
			return got;
		}
		if (errno != EINTR && errno != EAGAIN)
			return error_errno(error, "cannot read %s", source->name);
	}
	return error_set(error, ECANCELED, "interrupted while reading %s", source->name);
}

int source_peek(struct source *source, size_t least, size_t size, struct error *error)
{
	REQUIRE(source->start == 0);
	source->ahead = memory_resize(source->ahead, MAX(size, source->end), 1);
	for (ssize_t got = 1; got > 0 && source->end < least; source->end += (size_t)got) {
		got = read_some(source, source->ahead + source->end, size - source->end, error);
		if (got < 0)
			return (int)got;
	}
	return 0;
}

ssize_t source_read(struct source *source, void *bytes, size_t size, size_t unit,
		    struct error *error)
{
	size_t done = MIN(size, source->end - source->start);
	if (done > 0)
		memcpy(bytes, source->ahead + source->start, done);
	source->start += done;
	while (done < size && (done == 0 || done % unit != 0 || source_is_ready(source))) {
		ssize_t got = read_some(source, (char *)bytes + done, size - done, error);
		if (got < 0)
			return got;
		if (got == 0)
			break;
		done += (size_t)got;
	}
	return (ssize_t)done;
}

int source_read_at(struct source *source, void *bytes, size_t size, uint64_t offset,
		   struct error *error)
{
	ssize_t got = pread(source->fd, bytes, size, (off_t)(source->origin + offset));
	if (got < 0)
		return error_errno(error, "cannot read %s", source->name);
	if ((size_t)got < size)
		return error_set(error, EIO, "%s shrank while it was being read", source->name);
	source->bytes_read += size;
	return 0;
}
