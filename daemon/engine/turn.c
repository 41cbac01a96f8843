#include "engine/turn.h"

#include "base/clock.h"

/* A turn is short and waking is slow, so passes that slept at once would form a convoy. */
#define SPIN_NS (30 * NS_PER_US)

void turn_init(struct turn *turn)
{
	*turn = (struct turn){0};
	pthread_mutex_init(&turn->lock, NULL);
	pthread_cond_init(&turn->moved, NULL);
}

void turn_finish(struct turn *turn)
{
	pthread_cond_destroy(&turn->moved);
	pthread_mutex_destroy(&turn->lock);
}

bool turn_take(struct turn *turn, uint64_t ticket)
{
	for (uint64_t start = turn->ticket != ticket ? clock_now() : 0;
	     turn->ticket != ticket && clock_now() - start < SPIN_NS;)
		continue;
	if (turn->ticket != ticket) {
		pthread_mutex_lock(&turn->lock);
		turn->sleepers++;
		while (turn->ticket != ticket && !turn->broken)
			pthread_cond_wait(&turn->moved, &turn->lock);
		turn->sleepers--;
		pthread_mutex_unlock(&turn->lock);
	}
	return !turn->broken;
}

static void wake(struct turn *turn)
{
	if (turn->sleepers == 0)
		return;
	pthread_mutex_lock(&turn->lock);
	pthread_cond_broadcast(&turn->moved);
	pthread_mutex_unlock(&turn->lock);
}

void turn_give(struct turn *turn)
{
	turn->ticket++;
	wake(turn);
}

void turn_break(struct turn *turn)
{
	turn->broken = true;
	wake(turn);
}
