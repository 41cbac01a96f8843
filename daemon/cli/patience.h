/* Says what a command is waiting for, if that takes long enough to notice. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

/* It starts zeroed. */
struct patience {
	const char *endpoint;
	bool is_waiting;
	sem_t over;
	pthread_t thread;
};

void patience_begin(struct patience *patience, const char *endpoint);

/* It may be repeated. */
void patience_end(struct patience *patience);
