/* CURVE keys in files: a key is a line of 40 Z85 characters, and "# " starts a comment. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define KEY_SIZE 32
#define KEY_TEXT_SIZE 40

struct key {
	char text[KEY_TEXT_SIZE + 1];
};

struct key_list {
	struct key *keys;
	size_t count;
};

/* Adds a file's keys, of which there must be at least one. The caller frees list->keys. */
int keys_read(const char *path, struct key_list *list, struct error *error);

/* A file with exactly one key. */
int keys_read_one(const char *path, struct key *key, struct error *error);
