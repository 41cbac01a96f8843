#include "service/control_path.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/socket_path.h"
#include "base/text.h"
#include "settings/settings_value.h"

#define SERVICE_FOLDER "/run/structpipe" /* The units' RuntimeDirectory. */
#define FOLDER_COUNT 3

/* A daemon is known by its settings file, which a reload may have to be told has changed. Without
 * one, or where --set makes several daemons of one file, its input endpoints tell them apart. */
static uint64_t identity(const struct settings *settings)
{
	const struct setting_list *lists[] = {&settings->input.socket.bind,
					      &settings->input.socket.connect};
	uint64_t hash = settings->file ? text_hash(settings->file, strlen(settings->file)) : 0;
	for (size_t i = 0; i < ARRAY_LENGTH(lists); i++) {
		for (size_t k = 0; k < lists[i]->count; k++) {
			const struct setting_text *endpoint = &lists[i]->items[k];
			if (strncmp(endpoint->origin, "--set", strlen("--set")) == 0)
				hash = hash * 31 +
				       text_hash(endpoint->value, strlen(endpoint->value));
		}
	}
	return hash;
}

/* In order of preference. */
static char *folder_at(size_t index, uid_t user)
{
	if (index == 0)
		return memory_strdup(SERVICE_FOLDER);
	if (index == 1)
		return memory_printf("/run/user/%u/structpipe", (unsigned)user);
	return memory_printf("/tmp/structpipe-%u", (unsigned)user);
}

static char *path_in(const char *folder, const struct settings *settings)
{
	return memory_printf("%s/%016" PRIx64 ".sock", folder, identity(settings));
}

/* Anyone can make a folder in /tmp, and so stand in for the daemon or its clients. */
static bool is_private(const char *folder, uid_t user)
{
	struct stat status;
	return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == user &&
	       (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

int control_path_for_server(const struct settings *settings, char **path, struct error *error)
{
	if (settings->control_socket.value != NULL) {
		*path = memory_strdup(settings->control_socket.value);
		return 0;
	}
	for (size_t i = 0; i < FOLDER_COUNT; i++) {
		char *folder = folder_at(i, geteuid());
		if (i > 0)
			mkdir(folder, 0750);
		*path = is_private(folder, geteuid()) ? path_in(folder, settings) : NULL;
		if (*path == NULL)
			error_format(error,
				     "%s is not a folder of this user's alone; set control.socket",
				     folder);
		free(folder);
		if (*path != NULL)
			return 0;
	}
	return -EACCES;
}

static int connect_to(const char *path, struct error *error)
{
	struct sockaddr_un address;
	int rc = socket_path_address(path, &address, error);
	if (rc != 0)
		return rc;
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;
	rc = error_errno(error, "no daemon with these settings answers at %s", path);
	if (fd >= 0)
		close(fd);
	return rc;
}

static int connect_in_folders_of(uid_t user, const struct settings *settings, struct error *error)
{
	/* A service's folder that this user may not enter says more than the misses after it. */
	int rc = -ENOENT;
	for (size_t i = 0; i < FOLDER_COUNT; i++) {
		char *folder = folder_at(i, user);
		char *path = path_in(folder, settings);
		struct error attempt;
		bool trusted = i == 0 || is_private(folder, user);
		int fd = trusted ? connect_to(path, &attempt) : -ENOENT;
		free(path);
		free(folder);
		if (fd >= 0)
			return fd;
		if (trusted && rc != -EACCES) {
			*error = attempt;
			rc = fd;
		}
	}
	return rc;
}

static bool find_sudo_user(uint64_t *user)
{
	const char *text = getenv("SUDO_UID");
	struct error ignored;
	return text != NULL &&
	       value_parse_count(text, (struct value_range){0, UINT32_MAX}, user, &ignored) == 0;
}

int control_path_connect(const struct settings *settings, struct error *error)
{
	if (!settings->control_enabled)
		return error_set(error, EINVAL, "control.enabled is false in these settings");
	if (settings->control_socket.value != NULL)
		return connect_to(settings->control_socket.value, error);

	int rc = connect_in_folders_of(geteuid(), settings, error);
	uint64_t user = 0;
	if (rc < 0 && geteuid() == 0 && find_sudo_user(&user))
		rc = connect_in_folders_of((uid_t)user, settings, error);
	if (rc >= 0)
		return rc;
	const struct error cause = *error;
	error_format(error,
		     "%s; -c must name the very file that the daemon was started with, and %s",
		     cause.text,
		     rc == -EACCES ? "a service answers root and the group structpipe"
				   : "this command must run as the user who started it");
	return rc;
}
