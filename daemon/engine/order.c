#include "engine/order.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

/* A turn is short and waking is slow, so passes that slept at once would form a convoy. */
#define SPIN_NS (30 * NS_PER_US)

struct order *order_create(const struct plan *plan)
{
	size_t size = 0;
	for (size_t i = 0; i < plan->stream_count; i++)
		size += plan->streams[i].tail_room;
	unsigned char *tails = size > 0 ? memory_map(size) : NULL;
	if (size > 0 && tails == NULL)
		return NULL;
	struct order *order = memory_aligned(alignof(struct order), sizeof(*order));
	*order = (struct order){.tails = tails, .tails_size = size};
	pthread_mutex_init(&order->lock, NULL);
	for (size_t i = 0; i < PLAN_MAX_STREAMS; i++)
		pthread_cond_init(&order->streams[i].moved, NULL);
	for (size_t i = 0; size > 0 && i < plan->stream_count; i++) {
		order->streams[i].tail = tails;
		tails += plan->streams[i].tail_room;
	}
	return order;
}

void order_destroy(struct order *order)
{
	if (order == NULL)
		return;
	for (size_t i = 0; i < PLAN_MAX_STREAMS; i++)
		pthread_cond_destroy(&order->streams[i].moved);
	pthread_mutex_destroy(&order->lock);
	memory_unmap(order->tails, order->tails_size);
	free(order);
}

bool order_take_turn(struct order *order, size_t stream, uint64_t ticket)
{
	struct stream_order *own = &order->streams[stream];
	for (uint64_t start = own->turn != ticket ? clock_now() : 0;
	     own->turn != ticket && clock_now() - start < SPIN_NS;)
		continue;
	if (own->turn != ticket) {
		pthread_mutex_lock(&order->lock);
		own->sleepers++;
		while (own->turn != ticket && !order->broken)
			pthread_cond_wait(&own->moved, &order->lock);
		own->sleepers--;
		pthread_mutex_unlock(&order->lock);
	}
	return !order->broken;
}

static void wake(struct order *order, struct stream_order *stream)
{
	if (stream->sleepers == 0)
		return;
	pthread_mutex_lock(&order->lock);
	pthread_cond_broadcast(&stream->moved);
	pthread_mutex_unlock(&order->lock);
}

void order_give_turn(struct order *order, size_t stream)
{
	order->streams[stream].turn++;
	wake(order, &order->streams[stream]);
}

void order_break(struct order *order)
{
	order->broken = true;
	for (size_t i = 0; i < PLAN_MAX_STREAMS; i++)
		wake(order, &order->streams[i]);
}

/* How far into one of a group's records the stream is. */
static size_t phase(const struct plan *plan, const struct group *group, uint64_t position)
{
	size_t size = group->steps[0]->in->size;
	return position % size * plan->streams[group->source].size % size;
}

struct tail_moves order_plan_moves(const struct plan *plan, size_t stream, uint64_t position,
				   size_t count)
{
	size_t bytes = count * plan->streams[stream].size;
	size_t before = 0, after = 0, fetched = 0;
	for (const struct group *group = plan->groups; group < plan->groups + plan->group_count;
	     group++) {
		if (group->source != stream)
			continue;
		size_t size = group->steps[0]->in->size;
		size_t history = group->steps[0]->history * size;
		size_t held = phase(plan, group, position);
		before = MAX(before, history + held);
		after = MAX(after, history + (held + bytes) % size);
		if (held + bytes >= size)
			fetched = MAX(fetched, history + held);
	}
	/* A large record that fills from small messages is not copied again for each. */
	if (after == before + bytes)
		return (struct tail_moves){before - fetched, fetched, 0, before, bytes};
	fetched = MAX(fetched, after > bytes ? after - bytes : 0);
	return (struct tail_moves){before - fetched, fetched, (ptrdiff_t)bytes - (ptrdiff_t)after,
				   0, after};
}

size_t order_incomplete(const struct order *order, const struct plan *plan,
			const struct group *group)
{
	size_t held = phase(plan, group, order->streams[group->source].position);
	return howmany(held, plan->streams[group->source].size);
}
