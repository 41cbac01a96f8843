#include "tests/simulated_gpu/address_space.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "tests/simulated_gpu/device.h"
#include "tests/simulated_gpu/scenario.h"

#define DEVICE_ALIGNMENT 256
/* New device memory is not zeroed. Spoiling all of it would slow every start. */
#define SPOILED_BYTES (256 * KIB)
#define PINNED (-1)

enum side {
	SIDE_DEVICE,
	SIDE_HOST,
};

struct range {
	char *start[2]; /* By side. */
	size_t size;
	int device; /* Or PINNED. */
	LIST_ENTRY(range) link;
};

/* Readers of a plain mutex would order the streams' threads, and hide races from a sanitizer. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static LIST_HEAD(, range) ranges;

/* The range that overlaps these bytes, or NULL. The caller holds the lock. */
static struct range *find(enum side side, const void *start, size_t size)
{
	struct range *range = NULL;
	LIST_FOREACH(range, &ranges, link) {
		uintptr_t first = (uintptr_t)range->start[side];
		if ((uintptr_t)start < first + range->size && first < (uintptr_t)start + size)
			break;
	}
	return range;
}

/* From an address on one side to the same bytes' on the other. */
static void *translate(enum side side, const char *start, size_t size)
{
	pthread_rwlock_rdlock(&lock);
	const struct range *range = find(side, start, 1);
	REQUIRE(range != NULL);
	size_t offset = (size_t)(start - range->start[side]);
	REQUIRE(size <= range->size - offset);
	REQUIRE(range->device == PINNED ||
		(side == SIDE_DEVICE && range->device == device_current()));
	void *other = range->start[side == SIDE_HOST ? SIDE_DEVICE : SIDE_HOST] + offset;
	pthread_rwlock_unlock(&lock);
	return other;
}

void *address_space_resolve(const void *address, size_t size)
{
	return translate(SIDE_DEVICE, address, size);
}

void *address_space_find(const void *address)
{
	pthread_rwlock_rdlock(&lock);
	const struct range *range = find(SIDE_DEVICE, address, 1);
	void *found = range != NULL ? range->start[SIDE_HOST] +
					      ((char *)address - range->start[SIDE_DEVICE])
				    : NULL;
	pthread_rwlock_unlock(&lock);
	return found;
}

void *address_space_pinned(const void *host, size_t size)
{
	translate(SIDE_HOST, host, size);
	return (void *)host;
}

static void *add_range(void *host, size_t size, int device)
{
	void *address = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	REQUIRE(address != MAP_FAILED);
	struct range *range = memory_alloc(1, sizeof(*range));
	*range = (struct range){{address, host}, size, .device = device};
	pthread_rwlock_wrlock(&lock);
	REQUIRE(find(SIDE_HOST, host, size) == NULL);
	LIST_INSERT_HEAD(&ranges, range, link);
	pthread_rwlock_unlock(&lock);
	return address;
}

/* Device memory goes by its address, and pinned memory by the host's. */
static void remove_range(enum side side, void *start)
{
	pthread_rwlock_wrlock(&lock);
	struct range *range = find(side, start, 1);
	REQUIRE(range != NULL && range->start[side] == start);
	REQUIRE((range->device == PINNED) == (side == SIDE_HOST));
	LIST_REMOVE(range, link);
	pthread_rwlock_unlock(&lock);
	munmap(range->start[SIDE_DEVICE], range->size);
	if (range->device != PINNED)
		free(range->start[SIDE_HOST]);
	free(range);
}

static size_t bytes_in_use(int device)
{
	size_t bytes = 0;
	const struct range *range = NULL;
	pthread_rwlock_rdlock(&lock);
	LIST_FOREACH(range, &ranges, link)
		bytes += range->device == device ? range->size : 0;
	pthread_rwlock_unlock(&lock);
	return bytes;
}

cudaError_t cudaMalloc(void **address, size_t size)
{
	if (bytes_in_use(device_current()) + size > scenario.memory)
		return cudaErrorMemoryAllocation;
	void *bytes = memory_aligned(DEVICE_ALIGNMENT, size);
	memset(bytes, 0xa5, MIN(size, SPOILED_BYTES));
	*address = add_range(bytes, size, device_current());
	return cudaSuccess;
}

cudaError_t cudaFree(void *address)
{
	remove_range(SIDE_DEVICE, address);
	return device_status();
}

cudaError_t cudaHostRegister(void *host, size_t size, unsigned flags)
{
	REQUIRE(flags == (cudaHostRegisterPortable | cudaHostRegisterMapped));
	cudaError_t status =
		size > scenario.largest_pin ? cudaErrorMemoryAllocation : device_status();
	if (status == cudaSuccess)
		add_range(host, size, PINNED);
	return status;
}

cudaError_t cudaHostUnregister(void *host)
{
	remove_range(SIDE_HOST, host);
	return device_status();
}

cudaError_t cudaHostGetDevicePointer(void **address, void *host, unsigned flags UNUSED)
{
	*address = translate(SIDE_HOST, host, 1);
	return cudaSuccess;
}
