#include "base/socket_path.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

int socket_path_address(const char *path, struct sockaddr_un *address, struct error *error)
{
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	if (strlen(path) >= sizeof(address->sun_path))
		return error_set(error, ENAMETOOLONG, "%s is too long for a socket's path", path);
	memcpy(address->sun_path, path, strlen(path));
	return 0;
}

int socket_path_clear(const char *path, struct error *error)
{
	struct stat status;
	if (lstat(path, &status) != 0)
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return error_set(error, EEXIST, "%s exists and is not a socket", path);

	struct sockaddr_un address;
	int rc = socket_path_address(path, &address, error);
	if (rc != 0)
		return rc;
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return error_errno(error, "cannot probe %s", path);
	int outcome = connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 ? 0 : errno;
	close(fd);
	/* A live socket of another type answers EPROTOTYPE, and one with a full backlog EAGAIN. */
	if (outcome == 0 || outcome == EPROTOTYPE || outcome == EAGAIN)
		return error_set(error, EADDRINUSE, "%s is in use by a running process", path);
	errno = outcome;
	if (outcome != ECONNREFUSED || unlink(path) != 0)
		return error_errno(error, "cannot replace %s", path);
	return 0;
}
