#include "engine/order.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "engine/state/store.h"

struct order *order_create(const struct transform *transform, size_t threads)
{
	const struct plan *plan = &transform->plan;
	size_t size = 0;
	for (size_t i = 0; i < plan->stream_count; i++)
		size += plan->streams[i].tail_room;
	unsigned char *tails = size > 0 ? memory_map(size) : NULL;
	if (size > 0 && tails == NULL)
		return NULL;
	struct order *order = memory_aligned(alignof(struct order), sizeof(*order));
	*order = (struct order){.tails = tails, .tails_size = size};
	for (size_t i = 0; i < PLAN_MAX_STREAMS; i++)
		turn_init(&order->streams[i].turn);
	for (size_t i = 0; size > 0 && i < plan->stream_count; i++) {
		order->streams[i].tail = tails;
		tails += plan->streams[i].tail_room;
	}
	for (size_t i = 0; i < plan->group_count; i++) {
		if (plan->groups[i].steps[0]->keeping.kind == KEEPS_NOTHING)
			continue;
		/* After a window there is one pass at a time. */
		order->stores[i] = store_create(transform, i, order,
						plan_root_of(plan, i) == PLAN_INPUT ? threads : 1);
		if (order->stores[i] == NULL) {
			order_destroy(order);
			return NULL;
		}
	}
	return order;
}

void order_destroy(struct order *order)
{
	if (order == NULL)
		return;
	for (size_t i = 0; i < PLAN_MAX_GROUPS; i++)
		store_destroy(order->stores[i]);
	for (size_t i = 0; i < PLAN_MAX_STREAMS; i++)
		turn_finish(&order->streams[i].turn);
	memory_unmap(order->tails, order->tails_size);
	free(order);
}

void order_break(struct order *order)
{
	for (size_t i = 0; i < PLAN_MAX_STREAMS; i++)
		turn_break(&order->streams[i].turn);
	for (size_t i = 0; i < PLAN_MAX_GROUPS; i++) {
		if (order->stores[i] != NULL)
			store_break(order->stores[i]);
	}
}

void order_restore(struct order *order, const struct plan *plan, struct image *image)
{
	for (size_t i = 0; i < plan->stream_count; i++) {
		const struct stream_image *stream = &image->streams[i];
		order->streams[i].position = stream->position;
		REQUIRE(stream->tail == NULL ||
			stream->tail_size == order_tail_size(plan, i, stream->position));
		if (stream->tail != NULL && stream->tail_size > 0)
			memcpy(order->streams[i].tail, stream->tail, stream->tail_size);
	}
	for (size_t i = 0; i < plan->group_count; i++) {
		if (order->stores[i] != NULL)
			store_restore(order->stores[i], &plan->groups[i].steps[0]->keeping,
				      &image->stores[i]);
	}
}

/* How far into one of a group's records the stream is. */
static size_t phase(const struct plan *plan, const struct group *group, uint64_t position)
{
	size_t size = group->steps[0]->in->size;
	return position % size * plan->streams[group->source].size % size;
}

size_t order_tail_size(const struct plan *plan, size_t stream, uint64_t position)
{
	return order_plan_moves(plan, stream, position, 0).store_to;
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
