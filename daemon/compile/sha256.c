#include "compile/sha256.h"

#include <endian.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

#define ROUNDS 64

static uint32_t initial_state[8];
static uint32_t round_constants[ROUNDS];

static uint32_t fraction_bits(double value)
{
	return (uint32_t)ldexp(value - floor(value), 32);
}

/* The standard defines its constants by the square and cube roots of the first primes. */
static void derive_constants(void)
{
	size_t found = 0;
	for (unsigned number = 2; found < ROUNDS; number++) {
		unsigned divisor = 2;
		while (number % divisor != 0)
			divisor++;
		if (divisor < number)
			continue;
		if (found < ARRAY_LENGTH(initial_state))
			initial_state[found] = fraction_bits(sqrt(number));
		round_constants[found++] = fraction_bits(cbrt(number));
	}
}

static uint32_t rotate(uint32_t word, unsigned bits)
{
	return word >> bits | word << (32 - bits);
}

static void compress(struct sha256 *hash)
{
	uint32_t words[ROUNDS];
	memcpy(words, hash->block, sizeof(hash->block));
	for (size_t i = 0; i < 16; i++)
		words[i] = be32toh(words[i]);
	for (size_t i = 16; i < ROUNDS; i++) {
		uint32_t far = words[i - 15];
		uint32_t near = words[i - 2];
		words[i] = words[i - 16] + (rotate(far, 7) ^ rotate(far, 18) ^ far >> 3) +
			   words[i - 7] + (rotate(near, 17) ^ rotate(near, 19) ^ near >> 10);
	}

	uint32_t v[8];
	memcpy(v, hash->state, sizeof(v));
	for (size_t i = 0; i < ROUNDS; i++) {
		uint32_t choice = (v[4] & v[5]) ^ (~v[4] & v[6]);
		uint32_t majority = (v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]);
		uint32_t sum = v[7] + (rotate(v[4], 6) ^ rotate(v[4], 11) ^ rotate(v[4], 25)) +
			       choice + round_constants[i] + words[i];
		for (size_t k = 7; k > 0; k--)
			v[k] = v[k - 1];
		v[4] += sum;
		v[0] = sum + (rotate(v[0], 2) ^ rotate(v[0], 13) ^ rotate(v[0], 22)) + majority;
	}
	for (size_t k = 0; k < 8; k++)
		hash->state[k] += v[k];
}

void sha256_init(struct sha256 *hash)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, derive_constants);
	*hash = (struct sha256){0};
	memcpy(hash->state, initial_state, sizeof(hash->state));
}

void sha256_add(struct sha256 *hash, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		size_t used = hash->size % sizeof(hash->block);
		size_t now = MIN(size - done, sizeof(hash->block) - used);
		memcpy(hash->block + used, (const char *)bytes + done, now);
		done += now;
		hash->size += now;
		if (used + now == sizeof(hash->block))
			compress(hash);
	}
}

void sha256_add_string(struct sha256 *hash, const char *text)
{
	sha256_add(hash, text, strlen(text) + 1);
}

struct digest sha256_finish(struct sha256 *hash)
{
	uint64_t bits = htobe64(hash->size * 8);
	sha256_add(hash, "\x80", 1);
	while ((hash->size + sizeof(bits)) % sizeof(hash->block) != 0)
		sha256_add(hash, "", 1);
	sha256_add(hash, &bits, sizeof(bits));

	struct digest digest;
	for (size_t k = 0; k < 8; k++)
		snprintf(digest.hex + 8 * k, 9, "%08x", hash->state[k]);
	return digest;
}

struct digest sha256_of(const void *bytes, size_t size)
{
	struct sha256 hash;
	sha256_init(&hash);
	sha256_add(&hash, bytes, size);
	return sha256_finish(&hash);
}
