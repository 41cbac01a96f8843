#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE (2 * MIB)
/* From 32 MiB glibc maps each block alone. Below that, a few fill one of a thread's 64 MiB heaps,
 * which it unmaps when empty. M_TOP_PAD would keep those, but with them all that a burst used. */
#define SELDOM_KEPT (16 * MIB)

static void *checked(void *memory)
{
	if (memory == NULL) {
		fputs("structpipe: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *memory_alloc(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *memory_resize(void *array, size_t count, size_t size)
{
	return checked(reallocarray(array, MAX(count, 1), MAX(size, 1)));
}

void *memory_aligned(size_t alignment, size_t size)
{
	return checked(aligned_alloc(alignment, roundup(MAX(size, 1), alignment)));
}

char *memory_strdup(const char *text)
{
	return checked(strdup(text));
}

char *memory_printf(const char *format, ...)
{
	char *text = NULL;
	va_list args;
	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	return checked(length < 0 ? NULL : text);
}

static size_t mapped_size(size_t size)
{
	return size < HUGE_PAGE / 2 ? size : roundup(size, HUGE_PAGE);
}

void *memory_map(size_t size)
{
	size = mapped_size(size);
	size_t slack = size < HUGE_PAGE ? 0 : HUGE_PAGE;
	char *start = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);
	if (start == MAP_FAILED)
		return NULL;
	if (slack == 0)
		return start;
	/* Only an aligned range can have huge pages. */
	size_t before = -(uintptr_t)start % HUGE_PAGE;
	if (before > 0)
		munmap(start, before);
	munmap(start + before + size, slack - before);
	madvise(start + before, size, MADV_HUGEPAGE);
	return start + before;
}

void memory_unmap(void *pages, size_t size)
{
	if (pages != NULL)
		munmap(pages, mapped_size(size));
}

void memory_keep_large_blocks(void)
{
	/* Setting either one turns off glibc's adjustment of both, so they go together. */
	mallopt(M_MMAP_THRESHOLD, (int)(32 * MIB));
	mallopt(M_TRIM_THRESHOLD, (int)(64 * MIB));
}

void *memory_advise_block(void *block, size_t size)
{
	if (block != NULL && size >= SELDOM_KEPT) {
		size_t before = -(uintptr_t)block % HUGE_PAGE;
		size_t whole_pages = (size - before) / HUGE_PAGE;
		madvise((char *)block + before, whole_pages * HUGE_PAGE, MADV_HUGEPAGE);
	}
	return block;
}
