/* A key as a record: a packed struct of its fields, little-endian, each named by its path in In. */
#pragma once

#include "compile/keeping.h"

/* NULL for a step without a key. */
struct layout *key_layout_create(const struct keeping *keeping);

/* Where each byte of the record lies in a label. */
struct key_map {
	size_t size, label_words;
	uint8_t place[KEEPING_MAX_KEY_BYTES], flip[KEEPING_MAX_KEY_BYTES];
};

/* False if no key has such a layout. It may be NULL. */
bool key_map_init(struct key_map *map, const struct layout *key);

/* Neither touches the label's time. */
void key_from_label(const struct key_map *map, const uint64_t *label, unsigned char *key);
void key_to_label(const struct key_map *map, const unsigned char *key, uint64_t *label);
