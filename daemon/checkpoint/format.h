/* What encoding and decoding share. docs/state-file.md describes the format. */
#pragma once

#include <assert.h>
#include <sodium.h>

#include "checkpoint/checkpoint.h"

#define FORMAT_MAGIC "\x89SPSTATE"
#define FORMAT_VERSION 1
#define FORMAT_CHECKSUM_SIZE 32

struct format_header {
	char magic[8];
	uint32_t version;
	uint32_t description_size;
	uint64_t size;
	uint64_t taken_at;
};
static_assert(sizeof(struct format_header) == 32, "the format has changed");
static_assert(offsetof(struct format_header, size) == 16, "the format has changed");

static const char *const format_kinds[] = {
	[KEEPS_STATE] = "state", [KEEPS_WINDOWS] = "windows", [KEEPS_BINS] = "bins"};
static const char *const format_sources[] = {[TIME_NONE] = "none",
					     [TIME_FIELD] = "field",
					     [TIME_RECORDS] = "records",
					     [TIME_CLOCK] = "clock"};

static inline void format_checksum(const void *bytes, size_t size, unsigned char *checksum)
{
	REQUIRE(sodium_init() >= 0);
	crypto_generichash_blake2b(checksum, FORMAT_CHECKSUM_SIZE, bytes, size, NULL, 0);
}

static inline size_t format_entry_size(const struct saved_step *step)
{
	return sizeof(int64_t) + (step->key != NULL ? step->key->size : 0) +
	       step->store.open.value_size;
}
