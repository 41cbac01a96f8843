#include "io/file/rotation.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"

struct rotation {
	char *pattern;
	struct layout *layout;
	char path[PATH_MAX]; /* What the pattern gave for the latest file. */
};

struct rotation *rotation_create(const char *pattern, const struct layout *layout)
{
	tzset();
	struct rotation *rotation = memory_alloc(1, sizeof(*rotation));
	rotation->pattern = memory_strdup(pattern);
	rotation->layout = layout_copy(layout);
	return rotation;
}

void rotation_destroy(struct rotation *rotation)
{
	if (rotation == NULL)
		return;
	layout_destroy(rotation->layout);
	free(rotation->pattern);
	free(rotation);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static bool expand(const char *pattern, time_t time, char path[PATH_MAX])
{
	/* strftime may load the time zone again, under a lock that ThreadSanitizer cannot see. */
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct tm local;
	pthread_mutex_lock(&lock);
	bool ok =
		localtime_r(&time, &local) != NULL && strftime(path, PATH_MAX, pattern, &local) > 0;
	pthread_mutex_unlock(&lock);
	return ok;
}
#pragma GCC diagnostic pop

int rotation_turn(struct rotation *rotation, time_t time, struct recorder **file,
		  struct error *error)
{
	char path[PATH_MAX];
	if (!expand(rotation->pattern, time, path))
		return error_set(error, EINVAL, "%s gives an empty name, or one that is too long",
				 rotation->pattern);
	if (*file != NULL) {
		const struct sink *sink = recorder_sink(*file);
		bool intact = sink_is_intact(sink);
		if (intact && strcmp(path, rotation->path) == 0)
			return 0;
		if (!intact)
			log_warning("%s was deleted or changed while it was being written",
				    sink->name);
		int rc = recorder_commit(*file, error);
		recorder_close(*file);
		*file = NULL;
		if (rc != 0)
			return rc;
	}
	memcpy(rotation->path, path, sizeof(path));
	int rc = recorder_create(path, rotation->layout, file, error);
	if (rc == 0)
		log_debug("writing %s", recorder_sink(*file)->name);
	return rc;
}
