#include "io/file/spread_read.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "base/memory.h"
#include "engine/pool.h"

#define CORES_PER_THREAD 2
#define MOST_THREADS 8
#define PART_BYTES (512 * KIB)

struct spread_read {
	struct work work;
	struct pool *pool; /* From the first large read. */
	size_t threads;
	uv_sem_t finished;
	int fd;

	char *bytes;
	size_t size;
	uint64_t offset;
	atomic_bool fell_short;
};

static void read_part(struct work *work, size_t part, size_t worker UNUSED)
{
	struct spread_read *self = CONTAINER_OF(work, struct spread_read, work);
	size_t start = part * PART_BYTES;
	size_t size = MIN(PART_BYTES, self->size - start);
	if (pread(self->fd, self->bytes + start, size, (off_t)(self->offset + start)) !=
	    (ssize_t)size)
		self->fell_short = true;
}

static void on_parts_read(struct work *work)
{
	uv_sem_post(&CONTAINER_OF(work, struct spread_read, work)->finished);
}

struct spread_read *spread_read_create(int fd, size_t cores)
{
	size_t threads = MIN(cores / CORES_PER_THREAD, MOST_THREADS);
	if (threads < 2)
		return NULL;
	struct spread_read *self = memory_alloc(1, sizeof(*self));
	self->work = (struct work){.run = read_part, .done = on_parts_read};
	self->threads = threads;
	self->fd = fd;
	REQUIRE(uv_sem_init(&self->finished, 0) == 0);
	return self;
}

void spread_read_destroy(struct spread_read *self)
{
	if (self == NULL)
		return;
	if (self->pool != NULL)
		pool_destroy(self->pool);
	uv_sem_destroy(&self->finished);
	free(self);
}

bool spread_read(struct spread_read *self, void *bytes, size_t size, uint64_t offset)
{
	if (size < 2 * PART_BYTES)
		return false;
	if (self->pool == NULL)
		self->pool = pool_create(self->threads, 0);
	self->bytes = bytes;
	self->size = size;
	self->offset = offset;
	self->fell_short = false;
	self->work.parts = howmany(size, PART_BYTES);
	pool_submit(self->pool, &self->work);
	uv_sem_wait(&self->finished);
	return !self->fell_short;
}
