#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

void memory_keep_large_blocks(void)
{
	/* Setting either one turns off glibc's adjustment of both, so they go together. */
	mallopt(M_MMAP_THRESHOLD, (int)(32 * MIB));
	mallopt(M_TRIM_THRESHOLD, (int)(64 * MIB));
}
