#include "engine/state/entries.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "compile/transform.h"

void entries_finish(struct entries *entries)
{
	free(entries->labels);
	free(entries->values);
	*entries = (struct entries){entries->label_words, .value_size = entries->value_size};
}

int entries_compare_keys(const uint64_t *left, const uint64_t *right, size_t label_words)
{
	for (size_t word = 1; word < label_words; word++) {
		if (left[word] != right[word])
			return left[word] < right[word] ? -1 : 1;
	}
	return 0;
}

void entries_reserve(struct entries *entries, size_t capacity)
{
	if (capacity <= entries->capacity)
		return;
	entries->capacity = MAX(capacity, 2 * entries->capacity);
	entries->labels = memory_resize(entries->labels, entries->capacity,
					entries->label_words * sizeof(uint64_t));
	/* Not zeroed, so that only the pages in use take memory. */
	unsigned char *values =
		aligned_alloc(TRANSFORM_MAX_ALIGN, roundup(entries->capacity * entries->value_size,
							   TRANSFORM_MAX_ALIGN));
	REQUIRE(values != NULL);
	if (entries->count > 0)
		memcpy(values, entries->values, entries->count * entries->value_size);
	free(entries->values);
	entries->values = values;
}

void entries_append(struct entries *entries, const struct entries *from, size_t first, size_t count)
{
	if (count == 0)
		return;
	entries_reserve(entries, entries->count + count);
	memcpy(entries_label(entries, entries->count), entries_label(from, first),
	       count * entries->label_words * sizeof(uint64_t));
	memcpy(entries_value(entries, entries->count), entries_value(from, first),
	       count * entries->value_size);
	entries->count += count;
}

static int compare_entries(const void *left, const void *right, void *context)
{
	const struct entries *entries = context;
	const uint64_t *one = entries_label(entries, *(const size_t *)left);
	const uint64_t *other = entries_label(entries, *(const size_t *)right);
	if (one[0] != other[0])
		return (int64_t)one[0] < (int64_t)other[0] ? -1 : 1;
	return entries_compare_keys(one, other, entries->label_words);
}

void entries_sort(struct entries *entries)
{
	if (entries->count < 2)
		return;
	size_t *order = memory_resize(NULL, entries->count, sizeof(*order));
	for (size_t i = 0; i < entries->count; i++)
		order[i] = i;
	qsort_r(order, entries->count, sizeof(*order), compare_entries, entries);
	struct entries sorted = {entries->label_words, .value_size = entries->value_size};
	entries_reserve(&sorted, entries->count);
	for (size_t i = 0; i < entries->count; i++)
		entries_append(&sorted, entries, order[i], 1);
	free(order);
	entries_finish(entries);
	*entries = sorted;
}
