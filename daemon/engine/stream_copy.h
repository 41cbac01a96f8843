/* memcpy for data that no core will read: the staging copy, which only the GPU looks at. */
#pragma once

#include <stddef.h>

/* Large copies bypass the cache, which saves reading the destination and evicts nothing. */
void stream_copy(void *to, const void *from, size_t size);
