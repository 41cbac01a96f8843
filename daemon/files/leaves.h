/* A record as a row of a table. A leaf is a scalar or a char array, named as C would reach it:
 * "pose.position[0]". A union stands for its largest member. */
#pragma once

#include "transform/layout.h"

#define LEAVES_MAX (2 * MIB)

struct leaf {
	char *name;
	struct layout_field place;
	char axis; /* 'x', 'y' or 'z' in an array of two or three; else 0. */
};

struct leaves {
	struct leaf *items;
	size_t count;
};

/* False for the members of a union that do not stand for it. */
bool leaves_list_member(const struct layout *parent, size_t index);

/* How many leaves a record has, without listing them. */
size_t leaves_count(const struct layout *layout);

/* Fails for more than LEAVES_MAX. The layout outlives the list. */
int leaves_init(struct leaves *leaves, const struct layout *layout, struct error *error);
void leaves_finish(struct leaves *leaves);

static inline bool leaf_is_text(const struct leaf *leaf)
{
	return !layout_is_scalar(leaf->place.type);
}

/* Both fail, saying what the leaf can hold, for a value that does not fit. The record starts
 * zeroed. */
int leaf_store_number(const struct leaf *leaf, void *record, layout_number value,
		      struct error *error);
int leaf_store_text(const struct leaf *leaf, void *record, const char *text, size_t length,
		    struct error *error);
