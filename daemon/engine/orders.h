/* The orders that an engine has beside its own, one for each partition. Any thread. */
#pragma once

#include "engine/backend.h"
#include "engine/state/store.h"

struct orders {
	pthread_mutex_t lock;
	LIST_HEAD(, order) open;
	struct store_gauges sum;
};

void orders_init(struct orders *orders);
void orders_finish(struct orders *orders);

/* Both block. image may be NULL. */
int orders_open(struct orders *orders, struct backend *backend, const struct transform *transform,
		struct image *image, struct order **opened, struct error *error);
void orders_close(struct orders *orders, struct backend *backend, struct order *order);

/* Sums over them, and the time of the one that is furthest behind. One thread only. */
size_t orders_incomplete(struct orders *orders, const struct plan *plan, size_t group);
const struct store_gauges *orders_gauges(struct orders *orders, size_t group);
