#include "profile.h"

#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sockets.h"

/* False if the thread has ended. */
static bool read_times(const char *path, struct thread_times *times)
{
	FILE *file = fopen(path, "re");
	if (file == NULL)
		return false;
	char line[128];
	char *next = fgets(line, sizeof(line), file);
	fclose(file);
	if (next == NULL)
		return false;
	times->running = strtod(next, &next) * 1e-9;
	times->waiting = strtod(next, NULL) * 1e-9;
	return true;
}

void profile_take(struct profile *profile, pid_t process)
{
	char pattern[64];
	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/schedstat", process);
	size_t id_offset = strcspn(pattern, "*");
	profile->count = 0;
	glob_t found;
	if (glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
		return;
	if (found.gl_pathc > PROFILE_MAX_THREADS)
		fail("process %d has more than %d threads", process, PROFILE_MAX_THREADS);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct thread_times *times = &profile->threads[profile->count];
		times->id = strtol(found.gl_pathv[i] + id_offset, NULL, 10);
		profile->count += read_times(found.gl_pathv[i], times);
	}
	globfree(&found);
}

static struct thread_times since(const struct profile *first, struct thread_times times)
{
	for (size_t i = 0; i < first->count; i++) {
		if (first->threads[i].id == times.id) {
			times.running -= first->threads[i].running;
			times.waiting -= first->threads[i].waiting;
		}
	}
	return times;
}

struct thread_times profile_busiest(const struct profile *first, const struct profile *last)
{
	struct thread_times busiest = {0};
	for (size_t i = 0; i < last->count; i++) {
		struct thread_times times = since(first, last->threads[i]);
		if (times.running > busiest.running)
			busiest = times;
	}
	return busiest;
}
