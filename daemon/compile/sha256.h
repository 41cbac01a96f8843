/* SHA-256, which names cache entries and detects damaged ones. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sha256 {
	uint32_t state[8];
	uint8_t block[64];
	uint64_t size; /* Bytes added so far. */
};

struct digest {
	char hex[65];
};

void sha256_init(struct sha256 *hash);
void sha256_add(struct sha256 *hash, const void *bytes, size_t size);

/* Adds the NUL too, so that no two lists of strings run together into the same bytes. */
void sha256_add_string(struct sha256 *hash, const char *text);
struct digest sha256_finish(struct sha256 *hash);

struct digest sha256_of(const void *bytes, size_t size);
