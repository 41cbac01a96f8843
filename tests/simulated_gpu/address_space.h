/* Device memory and pinned memory. Any thread.
 *
 * An address for the device lies in pages that allow no access, so host code that touches it
 * crashes. The bytes are elsewhere, and only these functions find them. */
#pragma once

#include <stddef.h>

/* Where the bytes are. They must all lie in one allocation of the current device, or in one mapping
 * of pinned memory. */
void *address_space_resolve(const void *address, size_t size);

/* Returns host, whose bytes must all have been pinned by one call. */
void *address_space_pinned(const void *host, size_t size);

/* The same as resolve, for an address that may be stale or NULL; then the result is NULL. */
void *address_space_find(const void *address);
