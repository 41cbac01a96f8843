#include "flow/held_image.h"

void held_image_replace(struct held_image *held, struct chunk *chunk)
{
	image_destroy(held_image_take(held));
	if (chunk == NULL)
		return;
	held->image = chunk->job.image;
	held->chunk = chunk;
	chunk->job.image = NULL;
}

void held_image_note_settled(struct held_image *held, const struct chunk *chunk,
			     const struct delivery *deliveries, size_t count)
{
	if (chunk != held->chunk)
		return;
	held->chunk = NULL;
	for (size_t i = 0; i < count; i++)
		held->taken[i] = deliveries[i].counters.records;
}

bool held_image_is_due(const struct held_image *held, struct delivery *deliveries, size_t count)
{
	bool due = held->image != NULL && held->chunk == NULL;
	for (size_t i = 0; due && i < count; i++)
		due = delivery_has_passed_on(&deliveries[i], held->taken[i]);
	return due;
}

struct image *held_image_take(struct held_image *held)
{
	struct image *image = held->image;
	held->image = NULL;
	held->chunk = NULL;
	return image;
}
