/* Allocation for bookkeeping, which aborts when memory runs out. Buffers whose size a peer or a
 * user's file decides come from malloc, and their failure is an error. */
#pragma once

#include <stddef.h>

#include "base/util.h"

#define NEVER_NULL __attribute__((returns_nonnull))

/* Zeroed. */
void *memory_alloc(size_t count, size_t size) NEVER_NULL;
void *memory_resize(void *array, size_t count, size_t size) NEVER_NULL;
void *memory_aligned(size_t alignment, size_t size) NEVER_NULL;
char *memory_strdup(const char *text) NEVER_NULL;
char *memory_printf(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;

/* Zeroed whole pages, huge ones where the system gives them; NULL when there are none. */
void *memory_map(size_t size);
void memory_unmap(void *pages, size_t size);

/* Makes malloc reuse large blocks, which it would otherwise map, fault in and unmap for every
 * message that is received. Call it once, before starting threads. */
void memory_keep_large_blocks(void);

/* The largest blocks from malloc are still faulted in anew for most messages, so this asks for huge
 * pages for them. Returns block, which may be NULL. */
void *memory_advise_block(void *block, size_t size);
