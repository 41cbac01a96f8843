/* A record as a row of a table. A leaf is a scalar or a char array, named as C would reach it:
 * "pose.position[0]". A union stands for one member: its largest, unless a file offers another. */
#pragma once

#include "layout/layout.h"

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

/* What a file has for a leaf. */
struct leaf_offer {
	bool has_column;
	size_t mapping; /* How many characters of its name the user has mapped to a column. */
};

struct leaves_file {
	struct leaf_offer (*offer)(const void *context, const struct leaf *leaf);
	const void *context;
};

/* False for the members of a union that do not stand for it by default. */
bool leaves_list_member(const struct layout *parent, size_t index);

/* Bit-fields that share bytes are one field to NumPy, "a+b". */
struct bit_field_run {
	char *name;  /* The caller frees it. */
	size_t last; /* The index of its last member. */
	size_t offset, size;
};

struct bit_field_run leaves_bit_field_run(const struct layout_field *parent, size_t first);

/* How many leaves a record has by default, without listing them. */
size_t leaves_count(const struct layout *layout);

/* Fails for more than LEAVES_MAX. The layout outlives the list. A file, if not NULL, decides which
 * member stands for each union, and whether a run of bit-fields is taken whole. */
int leaves_init(struct leaves *leaves, const struct layout *layout, const struct leaves_file *file,
		struct error *error);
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
