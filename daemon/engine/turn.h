/* Passes have consecutive tickets, and take turns by them at whatever they share. Any thread. */
#pragma once

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct turn {
	alignas(64) _Atomic uint64_t ticket; /* Whose turn it is. */
	atomic_uint sleepers;
	atomic_bool broken;
	pthread_mutex_t lock;
	pthread_cond_t moved;
};

void turn_init(struct turn *turn);
void turn_finish(struct turn *turn);

/* Every pass calls both, once. False if the turn is broken. */
bool turn_take(struct turn *turn, uint64_t ticket);
void turn_give(struct turn *turn);

/* For a pass that cannot take its turn: the others stop waiting. */
void turn_break(struct turn *turn);
