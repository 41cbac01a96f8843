/* How many cores this process can keep busy. */
#pragma once

/* The smaller of the affinity mask and the cgroup's CPU quota; at least 1. */
unsigned cores_available(void);

/* The tightest quota, in cores rounded up, of a cgroup and its parents under a mount point of
 * either cgroup version; 0 when there is none. */
unsigned cores_quota(const char *mount, const char *cgroup);
