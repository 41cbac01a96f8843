#include "cli/patience.h"

#include "base/clock.h"
#include "base/log.h"

#define NOTICEABLE (700 * NS_PER_MS)

static void *watch(void *argument)
{
	struct patience *patience = argument;
	uint64_t end = clock_wall() + NOTICEABLE;
	const struct timespec deadline = {(time_t)(end / NS_PER_S), (long)(end % NS_PER_S)};
	if (sem_timedwait(&patience->over, &deadline) != 0)
		log_info("waiting for a daemon at %s", patience->endpoint);
	return NULL;
}

void patience_begin(struct patience *patience, const char *endpoint)
{
	*patience = (struct patience){endpoint, .is_waiting = true};
	sem_init(&patience->over, 0, 0);
	REQUIRE(pthread_create(&patience->thread, NULL, watch, patience) == 0);
}

void patience_end(struct patience *patience)
{
	if (!patience->is_waiting)
		return;
	patience->is_waiting = false;
	sem_post(&patience->over);
	pthread_join(patience->thread, NULL);
	sem_destroy(&patience->over);
}
