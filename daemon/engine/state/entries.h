/* A list of entries in host memory: compile/keeping.h says what one is. */
#pragma once

#include "compile/keeping.h"

/* Both arrays are from malloc. */
struct entries {
	size_t label_words, value_size;
	size_t count, capacity;
	uint64_t *labels;
	unsigned char *values;
};

static inline struct entries entries_empty(const struct keeping *keeping)
{
	return (struct entries){keeping->label_words, .value_size = keeping_value_size(keeping)};
}

/* Leaves it empty, and fit for use. */
void entries_finish(struct entries *entries);

static inline uint64_t *entries_label(const struct entries *entries, size_t index)
{
	return entries->labels + index * entries->label_words;
}

static inline unsigned char *entries_value(const struct entries *entries, size_t index)
{
	return entries->values + index * entries->value_size;
}

/* Its pane, or the stamp at which its key was last seen. */
static inline int64_t entries_time(const struct entries *entries, size_t index)
{
	return (int64_t)entries_label(entries, index)[0];
}

/* Compares the keys of two labels. */
static inline int entries_compare_keys(const uint64_t *left, const uint64_t *right,
				       size_t label_words)
{
	for (size_t word = 1; word < label_words; word++) {
		if (left[word] != right[word])
			return left[word] < right[word] ? -1 : 1;
	}
	return 0;
}

/* Makes room for so many in all. The entries may move. */
void entries_reserve(struct entries *entries, size_t capacity);

void entries_append(struct entries *entries, const struct entries *from, size_t first,
		    size_t count);

/* Gives the cells another layout, to which layout_check_carry has found that they carry over. */
void entries_carry(struct entries *entries, const struct layout *before,
		   const struct layout *after);

/* By pane, and then by key. */
void entries_sort(struct entries *entries);
void entries_sort_by_key(struct entries *entries);

/* Of sorted entries: the first after those that share a pane with this one. */
size_t entries_end_of_pane(const struct entries *entries, size_t first);
