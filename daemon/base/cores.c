#include "base/cores.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

/* The numbers that a control file starts with. "max", "-1" and a missing file give none above 0. */
static void read_numbers(const char *folder, const char *name, long numbers[2])
{
	char *path = memory_printf("%s/%s", folder, name);
	FILE *file = fopen(path, "re");
	free(path);
	if (file == NULL)
		return;
	char line[64];
	if (fgets(line, sizeof(line), file) != NULL) {
		char *rest = NULL;
		numbers[0] = strtol(line, &rest, 10);
		numbers[1] = strtol(rest, NULL, 10);
	}
	fclose(file);
}

static unsigned folder_quota(const char *folder)
{
	long quota_and_period[3] = {0};
	read_numbers(folder, "cpu.cfs_quota_us", &quota_and_period[0]);
	read_numbers(folder, "cpu.cfs_period_us", &quota_and_period[1]);
	read_numbers(folder, "cpu.max", quota_and_period);
	if (quota_and_period[0] <= 0 || quota_and_period[1] <= 0)
		return 0;
	return (unsigned)howmany(quota_and_period[0], quota_and_period[1]);
}

static unsigned tighter(unsigned cores, unsigned quota)
{
	return quota != 0 && (cores == 0 || quota < cores) ? quota : cores;
}

unsigned cores_quota(const char *mount, const char *cgroup)
{
	char *folder = memory_printf("%s%s", mount, cgroup);
	unsigned cores = folder_quota(folder);
	for (char *slash; (slash = strrchr(folder + strlen(mount), '/')) != NULL;) {
		*slash = '\0';
		cores = tighter(cores, folder_quota(folder));
	}
	free(folder);
	return cores;
}

unsigned cores_available(void)
{
	cpu_set_t mask;
	long online = sched_getaffinity(0, sizeof(mask), &mask) == 0
			      ? CPU_COUNT(&mask)
			      : sysconf(_SC_NPROCESSORS_ONLN);
	unsigned cores = (unsigned)MAX(online, 1);

	FILE *groups = fopen("/proc/self/cgroup", "re");
	if (groups == NULL)
		return cores;
	char line[4096];
	while (fgets(line, sizeof(line), groups) != NULL) {
		line[strcspn(line, "\n")] = '\0';
		const char *cgroup = strchr(line, '/');
		if (cgroup != NULL && strncmp(line, "0::", 3) == 0)
			cores = tighter(cores, cores_quota("/sys/fs/cgroup", cgroup));
		else if (cgroup != NULL &&
			 (strstr(line, ":cpu,") || strstr(line, ":cpu:") || strstr(line, ",cpu:")))
			cores = tighter(cores, cores_quota("/sys/fs/cgroup/cpu", cgroup));
	}
	fclose(groups);
	return cores;
}
