#include "base/file.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

/* Reads to the end rather than trust st_size, which pipes and /proc do not have. */
static int read_to_end(int fd, size_t limit, struct blob *blob)
{
	size_t capacity = 0;
	for (;;) {
		if (blob->size == capacity) {
			capacity = MAX(2 * capacity, 16 * KIB);
			char *larger = realloc(blob->data, capacity + 1);
			if (larger == NULL)
				return -ENOMEM;
			blob->data = larger;
		}
		ssize_t got = read(fd, blob->data + blob->size, capacity - blob->size);
		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return error_negative(-errno);
		blob->size += (size_t)got;
		blob->data[blob->size] = '\0';
		if (blob->size > limit)
			return -EFBIG;
		if (got == 0)
			return 0;
	}
}

int file_read(const char *path, size_t limit, struct blob *blob, struct error *error)
{
	*blob = (struct blob){0};
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_errno(error, "cannot read %s", path);
	int rc = read_to_end(fd, limit, blob);
	close(fd);
	if (rc == 0)
		return 0;
	free(blob->data);
	*blob = (struct blob){0};
	if (rc == -EFBIG)
		return error_set(error, EFBIG, "%s is larger than the limit of %s", path,
				 text_size(limit).text);
	errno = -rc;
	return error_errno(error, "cannot read %s", path);
}

int file_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote = write(fd, (const char *)data + done, size - done);
		if (wrote >= 0)
			done += (size_t)wrote;
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

int file_create(const char *path, mode_t mode, const void *data, size_t size, struct error *error)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd < 0)
		return error_errno(error, "cannot create %s", path);
	int rc = file_write_all(fd, data, size);
	if (close(fd) != 0 && rc == 0)
		rc = -errno;
	if (rc == 0)
		return 0;
	unlink(path);
	errno = -rc;
	return error_errno(error, "cannot write %s", path);
}

int file_make_folder(const char *path, mode_t mode, struct error *error)
{
	char *partial = memory_printf("%s/", path);
	int rc = 0;
	for (char *end = strchr(partial + 1, '/'); end != NULL && rc == 0;
	     end = strchr(end + 1, '/')) {
		*end = '\0';
		if (mkdir(partial, mode) != 0 && errno != EEXIST)
			rc = error_errno(error, "cannot make the folder %s", partial);
		*end = '/';
	}
	free(partial);
	struct stat status;
	if (rc == 0 && (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)))
		return error_set(error, ENOTDIR, "%s is not a folder", path);
	return rc;
}

char *file_resolve(const char *folder, const char *path)
{
	if (folder == NULL || path[0] == '/')
		return memory_strdup(path);
	return memory_printf("%s/%s", folder, path);
}

char *file_beside(const char *path, const char *name)
{
	const char *slash = strrchr(path, '/');
	return memory_printf("%.*s%s", slash != NULL ? (int)(slash + 1 - path) : 0, path, name);
}

char *file_follow_links(const char *path)
{
	char *current = memory_strdup(path);
	for (int depth = 0; depth < MAXSYMLINKS; depth++) {
		char link[PATH_MAX] = "";
		if (readlink(current, link, sizeof(link) - 1) < 0)
			break;
		char *next = link[0] == '/' ? memory_strdup(link) : file_beside(current, link);
		free(current);
		current = next;
	}
	return current;
}

void file_inherit_rights(int fd, const char *path)
{
	struct stat old;
	if (stat(path, &old) != 0)
		return;
	/* Another group must not inherit the old one's rights. */
	bool same_group =
		fchown(fd, old.st_uid, old.st_gid) == 0 || fchown(fd, (uid_t)-1, old.st_gid) == 0;
	fchmod(fd, old.st_mode & (same_group ? 0777 : 0707));
}

char *file_beside_us(const char *name)
{
	Dl_info own;
	REQUIRE(dladdr((void *)file_beside_us, &own) != 0);
	return file_beside(own.dli_fname, name);
}
