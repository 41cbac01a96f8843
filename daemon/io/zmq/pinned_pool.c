#include "io/zmq/pinned_pool.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#define UNIT_BYTES (64 * KIB)

static unsigned char *_Atomic area;
static size_t area_size; /* Like the other constants, set before area is. */
static size_t *lengths;  /* In units, for each unit: 0 unless a block starts there. */

bool pinned_pool_holds(const void *pointer)
{
	const unsigned char *start = atomic_load_explicit(&area, memory_order_acquire);
	return start != NULL && (uintptr_t)pointer - (uintptr_t)start < area_size;
}

void pinned_pool_close(void)
{
	memory_unmap(atomic_exchange(&area, NULL), area_size);
	free(lengths);
	lengths = NULL;
	area_size = 0;
}

#if !PINNED_POOL_POSSIBLE

struct pinned_pool pinned_pool_open(void (*function)(void) UNUSED, size_t size UNUSED,
				    bool patient UNUSED)
{
	return (struct pinned_pool){0};
}

void pinned_pool_reserve(void)
{
}

void pinned_pool_cancel(void)
{
}

#else

#ifdef __x86_64__
#define MALLOC_VERSION "GLIBC_2.2.5"
#else
#define MALLOC_VERSION "GLIBC_2.17"
#endif

#define LEAST_BYTES (128 * KIB)
#define LEAST_BLOCKS 4 /* A message so large that fewer would fit is better staged. */
#define PATIENCE_NS (10 * NS_PER_MS)

static uintptr_t code_start, code_size; /* The library's. */
static bool waits;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t freed = PTHREAD_COND_INITIALIZER;
static bool stalled; /* A wait has timed out since a block was last freed. */

/* What this thread's last large message took, and the block set aside for its next. */
static _Thread_local size_t expected_units;
static _Thread_local void *reserved;

static size_t *length_of(const void *block)
{
	return &lengths[(size_t)((const unsigned char *)block - area) / UNIT_BYTES];
}

/* The first gap that fits, so that light load stays on memory that is still in the cache. */
static void *claim(size_t units)
{
	size_t start = 0;
	for (size_t end = 0; end - start < units;) {
		if (end == area_size / UNIT_BYTES)
			return NULL;
		if (lengths[end] == 0)
			end++;
		else
			start = end += lengths[end];
	}
	lengths[start] = units;
	return area + start * UNIT_BYTES;
}

static void give_back(const void *block)
{
	pthread_mutex_lock(&lock);
	*length_of(block) = 0;
	stalled = false;
	pthread_mutex_unlock(&lock);
	pthread_cond_broadcast(&freed); /* One block may make room for several. */
}

void pinned_pool_reserve(void)
{
	if (expected_units == 0 || reserved != NULL || !waits)
		return;
	uint64_t until = clock_now() + PATIENCE_NS;
	const struct timespec deadline = {(time_t)(until / NS_PER_S), (long)(until % NS_PER_S)};
	pthread_mutex_lock(&lock);
	while ((reserved = claim(expected_units)) == NULL && !stalled) {
		if (pthread_cond_clockwait(&freed, &lock, CLOCK_MONOTONIC, &deadline) != 0)
			stalled = true;
	}
	pthread_mutex_unlock(&lock);
	expected_units = 0;
}

void pinned_pool_cancel(void)
{
	if (reserved != NULL)
		give_back(reserved);
	reserved = NULL;
}

static void *take(size_t size)
{
	expected_units = howmany(size, UNIT_BYTES);
	void *block = reserved;
	if (block != NULL && *length_of(block) == expected_units) {
		reserved = NULL;
		return block;
	}
	pthread_mutex_lock(&lock);
	if (reserved != NULL)
		*length_of(reserved) = 0;
	reserved = NULL;
	block = claim(expected_units);
	pthread_mutex_unlock(&lock);
	return block;
}

/* The next definitions rather than glibc's by name, so that a preloaded allocator keeps working.
 * The first allocation comes before any thread, and dlsym makes none when it succeeds. */
static struct {
	void *(*malloc)(size_t size);
	void *(*realloc)(void *ptr, size_t size);
	void (*free)(void *ptr);
	bool is_glibc;
} next;

/* dlsym finds an allocator whose symbols have no version. glibc's heap checker has only hidden
 * versions, which take dlvsym. */
static void *find_next_named(const char *name, bool versioned)
{
	return versioned ? dlvsym(RTLD_NEXT, name, MALLOC_VERSION) : dlsym(RTLD_NEXT, name);
}

__attribute__((constructor)) static void find_next(void)
{
	void *glibc = find_next_named("__libc_malloc", true);
	bool versioned = find_next_named("malloc", true) != glibc;
	next.malloc = (void *(*)(size_t))find_next_named("malloc", versioned);
	next.realloc = (void *(*)(void *, size_t))find_next_named("realloc", versioned);
	next.free = (void (*)(void *))find_next_named("free", versioned);
	next.is_glibc = (void *)next.malloc == glibc;
}

void *malloc(size_t size)
{
	if (size >= LEAST_BYTES && area != NULL && size <= area_size / LEAST_BLOCKS &&
	    (uintptr_t)__builtin_return_address(0) - code_start < code_size) {
		void *pinned = take(size);
		if (pinned != NULL)
			return pinned;
	}
	if (next.malloc == NULL)
		find_next();
	void *block = next.malloc(size);
	return next.is_glibc ? memory_advise_block(block, size) : block;
}

void free(void *ptr)
{
	if (ptr == NULL)
		return;
	if (next.free == NULL)
		find_next();
	if (pinned_pool_holds(ptr))
		give_back(ptr);
	else
		next.free(ptr);
}

void *realloc(void *ptr, size_t size)
{
	if (next.realloc == NULL)
		find_next();
	if (!pinned_pool_holds(ptr))
		return next.realloc(ptr, size);
	void *moved = next.realloc(NULL, size);
	if (moved != NULL) {
		memcpy(moved, ptr, MIN(size, *length_of(ptr) * UNIT_BYTES));
		give_back(ptr);
	}
	return moved;
}

static int find_code(struct dl_phdr_info *object, size_t size UNUSED, void *function)
{
	for (const ElfW(Phdr) *segment = object->dlpi_phdr;
	     segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;
		/* The program itself has no name. Were the library part of it, all would be served.
		 */
		if (segment->p_type == PT_LOAD && object->dlpi_name[0] != '\0' &&
		    (uintptr_t)function - start < segment->p_memsz) {
			code_start = start;
			code_size = segment->p_memsz;
			return 1;
		}
	}
	return 0;
}

struct pinned_pool pinned_pool_open(void (*function)(void), size_t size, bool patient)
{
	if (!next.is_glibc && size > 0) {
		log_info("input.pinned_buffer is not used, because another allocator is preloaded");
		return (struct pinned_pool){0};
	}
	size -= size % UNIT_BYTES;
	if (area == NULL && size >= LEAST_BLOCKS * LEAST_BYTES &&
	    dl_iterate_phdr(find_code, (void *)function) != 0) {
		area_size = size;
		waits = patient;
		lengths = memory_alloc(size / UNIT_BYTES, sizeof(*lengths));
		area = memory_map(size);
	}
	return (struct pinned_pool){area, area_size};
}

#endif
