/* libsodium's SHA-256 as text, which names cache entries and detects damaged ones. */
#pragma once

#include <sodium/crypto_hash_sha256.h>
#include <stddef.h>

struct sha256 {
	crypto_hash_sha256_state state;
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
