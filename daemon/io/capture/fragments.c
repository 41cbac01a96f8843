#include "io/capture/fragments.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

#define UNIT 8 /* Offsets are multiples of this. */
#define MAX_PACKET 65536
#define MAX_ASSEMBLIES 64
/* A fast sender uses an id again within a second. So a packet that waits this long for its next
 * fragment, in time or in others' fragments, is given up before it can be completed wrongly. */
#define PATIENCE_NS NS_PER_S
#define PATIENCE_FRAGMENTS 1024

struct assembly {
	struct fragment_key key;
	bool spoilt;
	uint64_t time, number; /* Of its latest fragment. */
	size_t reach, size;    /* How far its fragments go; its size, or 0 until that is known. */
	size_t units;
	bool has[MAX_PACKET / UNIT];
	uint8_t bytes[MAX_PACKET];
};

struct fragments {
	struct assembly *open[MAX_ASSEMBLIES]; /* The oldest first. */
	size_t count;
	struct assembly *finished;
	uint64_t number, abandoned;
};

struct fragments *fragments_create(void)
{
	return memory_alloc(1, sizeof(struct fragments));
}

void fragments_destroy(struct fragments *self)
{
	for (size_t i = 0; i < self->count; i++)
		free(self->open[i]);
	free(self->finished);
	free(self);
}

static void close_assembly(struct fragments *self, size_t index)
{
	free(self->finished);
	self->finished = self->open[index];
	for (self->count--; index < self->count; index++)
		self->open[index] = self->open[index + 1];
}

static size_t find_assembly(struct fragments *self, const struct fragment *fragment)
{
	size_t index = 0;
	while (index < self->count &&
	       memcmp(&self->open[index]->key, &fragment->key, sizeof(fragment->key)) != 0)
		index++;
	if (index < self->count && fragment->time <= self->open[index]->time + PATIENCE_NS &&
	    self->number - self->open[index]->number <= PATIENCE_FRAGMENTS)
		return index;
	if (index < self->count || self->count == MAX_ASSEMBLIES) {
		close_assembly(self, index % MAX_ASSEMBLIES);
		self->abandoned++;
	}
	struct assembly *fresh = self->open[self->count] = memory_resize(NULL, 1, sizeof(*fresh));
	memset(fresh, 0, offsetof(struct assembly, bytes));
	fresh->key = fragment->key;
	return self->count++;
}

/* False if it contradicts what is there. An exact repeat does not. */
static bool place(struct assembly *assembly, const struct fragment *fragment)
{
	size_t end = fragment->offset + fragment->size;
	if (end > MAX_PACKET || (!fragment->is_last && end % UNIT != 0) ||
	    (assembly->size > 0 &&
	     (fragment->is_last ? end != assembly->size : end >= assembly->size)) ||
	    (fragment->is_last && assembly->size == 0 && end <= assembly->reach))
		return false;
	for (size_t at = fragment->offset; at < end; at += UNIT) {
		const uint8_t *unit = fragment->bytes + (at - fragment->offset);
		if (assembly->has[at / UNIT] &&
		    memcmp(assembly->bytes + at, unit, MIN(UNIT, end - at)) != 0)
			return false;
		assembly->units += !assembly->has[at / UNIT];
		assembly->has[at / UNIT] = true;
	}
	memcpy(assembly->bytes + fragment->offset, fragment->bytes, fragment->size);
	assembly->reach = MAX(assembly->reach, end);
	assembly->size = fragment->is_last ? end : assembly->size;
	return true;
}

const uint8_t *fragments_add(struct fragments *self, const struct fragment *fragment, size_t *size)
{
	size_t index = find_assembly(self, fragment);
	struct assembly *assembly = self->open[index];
	assembly->time = fragment->time;
	assembly->number = self->number++;
	assembly->spoilt = assembly->spoilt || !place(assembly, fragment);
	if (assembly->spoilt || assembly->size == 0 ||
	    assembly->units < howmany(assembly->size, UNIT))
		return NULL;
	close_assembly(self, index);
	*size = assembly->size;
	return assembly->bytes;
}

uint64_t fragments_incomplete(const struct fragments *self)
{
	return self->abandoned + self->count;
}
