#include "checkpoint/state_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

struct state_file {
	char *path; /* Behind any symbolic links, so that they outlive a save. */
	char *draft;
	int folder, lock;
};

/* A device must not be replaced, and a FIFO would never end. */
static int check_regular(const char *path, struct error *error)
{
	struct stat status;
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(error, EINVAL,
				 "%s cannot be a state file: it is not a regular file", path);
	return 0;
}

static int open_folder(struct state_file *file, struct error *error)
{
	char *copy = memory_strdup(file->path);
	const char *folder = dirname(copy);
	int rc = access(folder, F_OK) != 0 ? file_make_folder(folder, 0750, error) : 0;
	if (rc == 0 && ((file->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
			access(folder, W_OK | X_OK) != 0))
		rc = error_errno(error, "cannot write in %s", folder);
	free(copy);
	return rc;
}

/* The lock has a file of its own, which stays, because every save gives the path a new one. */
static int take_lock(struct state_file *file, struct error *error)
{
	char *path = memory_printf("%s.lock", file->path);
	file->lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0660);
	int rc = 0;
	if (file->lock < 0 || flock(file->lock, LOCK_EX | LOCK_NB) != 0)
		rc = errno == EWOULDBLOCK
			     ? error_set(
				       error, EBUSY,
				       "%s is in use by another structpipe; stop that one, or give "
				       "each its own state.file",
				       file->path)
			     : error_errno(error, "cannot lock %s", path);
	free(path);
	return rc;
}

int state_file_lock(const char *path, struct state_file **locked, struct error *error)
{
	struct state_file *file = memory_alloc(1, sizeof(*file));
	*file = (struct state_file){file_follow_links(path), .folder = -1, .lock = -1};
	file->draft = memory_printf("%s.new", file->path);
	int rc = check_regular(path, error);
	if (rc == 0)
		rc = open_folder(file, error);
	if (rc == 0)
		rc = take_lock(file, error);
	if (rc == 0)
		*locked = file;
	else
		state_file_unlock(file);
	return rc;
}

void state_file_unlock(struct state_file *file)
{
	if (file == NULL)
		return;
	if (file->lock >= 0)
		close(file->lock);
	if (file->folder >= 0)
		close(file->folder);
	free(file->draft);
	free(file->path);
	free(file);
}

static int write_draft(const struct state_file *file, const struct blob *bytes)
{
	unlink(file->draft);
	int fd = open(file->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	if (fd < 0)
		return -errno;
	file_inherit_rights(fd, file->path);
	int rc = file_write_all(fd, bytes->data, bytes->size);
	if (rc == 0 && fsync(fd) != 0)
		rc = -errno;
	if (close(fd) != 0 && rc == 0)
		rc = -errno;
	return rc;
}

int state_file_write(struct state_file *file, struct checkpoint *checkpoint, struct error *error)
{
	struct blob bytes;
	int rc = checkpoint_encode(checkpoint, &bytes, error);
	if (rc != 0)
		return rc;
	rc = write_draft(file, &bytes);
	free(bytes.data);
	/* Some file systems cannot flush a folder, and say so with EINVAL. */
	if (rc == 0 &&
	    (rename(file->draft, file->path) != 0 || (fsync(file->folder) != 0 && errno != EINVAL)))
		rc = -errno;
	if (rc == 0)
		return 0;
	unlink(file->draft);
	errno = -rc;
	return error_errno(error, "cannot write %s", file->path);
}

int state_file_read(const char *path, struct checkpoint **checkpoint, struct error *error)
{
	struct blob bytes;
	int rc = check_regular(path, error);
	if (rc != 0 || (rc = file_read(path, SIZE_MAX, &bytes, error)) != 0)
		return rc;
	rc = checkpoint_decode(bytes.data, bytes.size, checkpoint, error);
	free(bytes.data);
	if (rc != 0)
		error_prefix(error, "cannot open %s", path);
	return rc;
}

int state_file_restore(const char *path, const struct transform *transform, struct image **image,
		       struct error *error)
{
	struct checkpoint *checkpoint = NULL;
	int rc = check_regular(path, error);
	if (rc == 0 && (rc = state_file_read(path, &checkpoint, error)) == -EINVAL)
		error_append(error, ". Put back a copy that opens, or move the file away to start "
				    "with nothing");
	if (rc != 0)
		return rc;
	rc = checkpoint_restore(checkpoint, transform, image, error);
	checkpoint_destroy(checkpoint);
	if (rc != 0) {
		error_prefix(error, "%s", path);
		error_append(error,
			     ". Undo that change, or let the step start with nothing: structpipe "
			     "state %s --forget STEP",
			     path);
	}
	return rc;
}
