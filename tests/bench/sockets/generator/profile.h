/* What the scheduler knows of a process's threads. One that is always running is the limit. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#define PROFILE_MAX_THREADS 512

struct thread_times {
	long id;
	double running, waiting; /* Seconds on a core, and ready with none to run on. */
};

struct profile {
	struct thread_times threads[PROFILE_MAX_THREADS];
	size_t count; /* 0 if there is no such process, or the kernel keeps no such times. */
};

void profile_take(struct profile *profile, pid_t process);

/* The times between two profiles of the thread that ran longest. */
struct thread_times profile_busiest(const struct profile *first, const struct profile *last);
