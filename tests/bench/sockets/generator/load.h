/* One measurement of one contender. Each prints a JSON object on stdout, or fails. */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include "sockets.h"
#include "workload.h"

/* A contender that owes results and gives none for this long has lost them. */
#define STALL_SECONDS 5

struct load {
	struct endpoints to, from;
	struct workload workload;
	int producers;
	double warm_up, seconds;
	int64_t messages; /* If not 0, time this many instead of counting for `seconds`. */
	pid_t contender;  /* Whose CPU time to report, or 0. */
};

void load_measure_throughput(const struct load *load);

/* Uses one producer and the first endpoint each way. */
void load_measure_latency(const struct load *load);

static inline double seconds_on(clockid_t clock)
{
	struct timespec time;
	if (clock_gettime(clock, &time) != 0)
		fail("cannot read a clock: has the contender exited?");
	return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline double seconds_now(void)
{
	return seconds_on(CLOCK_MONOTONIC);
}
