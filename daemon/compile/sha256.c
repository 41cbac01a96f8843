#include "compile/sha256.h"

#include <sodium.h>
#include <string.h>

#include "base/util.h"

void sha256_init(struct sha256 *hash)
{
	REQUIRE(sodium_init() >= 0);
	crypto_hash_sha256_init(&hash->state);
}

void sha256_add(struct sha256 *hash, const void *bytes, size_t size)
{
	crypto_hash_sha256_update(&hash->state, bytes, size);
}

void sha256_add_string(struct sha256 *hash, const char *text)
{
	sha256_add(hash, text, strlen(text) + 1);
}

struct digest sha256_finish(struct sha256 *hash)
{
	unsigned char bytes[crypto_hash_sha256_BYTES];
	crypto_hash_sha256_final(&hash->state, bytes);
	struct digest digest;
	sodium_bin2hex(digest.hex, sizeof(digest.hex), bytes, sizeof(bytes));
	return digest;
}

struct digest sha256_of(const void *bytes, size_t size)
{
	struct sha256 hash;
	sha256_init(&hash);
	sha256_add(&hash, bytes, size);
	return sha256_finish(&hash);
}
