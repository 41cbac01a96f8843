/* Puts fragmented IP packets together again, a bounded number at a time. One thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What the fragments of one packet have in common. It has no padding. */
struct fragment_key {
	uint8_t addresses[32];
	uint32_t id;
};

struct fragment {
	struct fragment_key key;
	uint64_t time; /* In ns. */
	const uint8_t *bytes;
	size_t offset, size;
	bool is_last;
};

struct fragments;

struct fragments *fragments_create(void);
void fragments_destroy(struct fragments *self);

/* Returns the packet that it completes, valid until the next call, or else NULL. */
const uint8_t *fragments_add(struct fragments *self, const struct fragment *fragment, size_t *size);

/* The packets that have not been completed: for a fragment that is missing, or that contradicts
 * another. */
uint64_t fragments_incomplete(const struct fragments *self);
