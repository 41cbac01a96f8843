/* Hashes of all that decides a member's results, by which members notice that they differ. */
#pragma once

#include "compile/transform.h"

enum identity_part {
	IDENTITY_LAYOUTS,
	IDENTITY_CODE,
	IDENTITY_PARAMS,
	IDENTITY_SETTINGS,
	IDENTITY_PART_COUNT
};

struct identity {
	uint64_t parts[IDENTITY_PART_COUNT];
};

struct identity identity_of(const struct settings *settings, const struct transform *transform);

/* The first part in which they differ, as in "other parameters"; or NULL. */
const char *identity_compare(const struct identity *left, const struct identity *right);
