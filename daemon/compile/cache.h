/* Compiled code, kept between runs. Any number of threads and processes may share the folder: an
 * entry appears whole or not at all, and carries a checksum. These calls block. */
#pragma once

#include <stdbool.h>

#include "base/file.h"
#include "compile/sha256.h"

#define CACHE_LIMIT (256 * MIB)

struct cache {
	char *folder; /* Absolute; NULL when there is nowhere to keep entries. */
	char *work;   /* A private folder for files that live until cache_close. */
	size_t limit; /* Bytes, beyond which the least recently used entries go. */
};

/* folder is NULL for the default. Refuses one that anybody else could put code into. On failure
 * there is nothing to close. */
int cache_open(struct cache *cache, const char *folder, struct error *error);
void cache_close(struct cache *cache);

/* A damaged entry is a miss. After a hit the caller frees content->data. */
bool cache_get(const struct cache *cache, const struct digest *key, struct blob *content);

/* A failure only costs time later, so it is logged and not returned. */
void cache_put(const struct cache *cache, const struct digest *key, const struct blob *content);
