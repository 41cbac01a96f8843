#include "engine/state/entries.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "compile/transform.h"
#include "layout/carry.h"

void entries_finish(struct entries *entries)
{
	free(entries->labels);
	free(entries->values);
	*entries = (struct entries){entries->label_words, .value_size = entries->value_size};
}

void entries_reserve(struct entries *entries, size_t capacity)
{
	if (capacity <= entries->capacity)
		return;
	entries->capacity = MAX(capacity, 2 * entries->capacity);
	entries->labels = memory_resize(entries->labels, entries->capacity,
					entries->label_words * sizeof(uint64_t));
	/* Not zeroed, so that only the pages in use take memory. */
	size_t size = entries->capacity * entries->value_size;
	unsigned char *values =
		memory_advise_block(memory_aligned(TRANSFORM_MAX_ALIGN, size), size);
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

void entries_carry(struct entries *entries, const struct layout *before, const struct layout *after)
{
	size_t cells = entries->value_size / before->size;
	struct entries fresh = {entries->label_words, .value_size = cells * after->size};
	entries_reserve(&fresh, entries->count);
	fresh.count = entries->count;
	if (fresh.count > 0) {
		memcpy(fresh.labels, entries->labels,
		       fresh.count * fresh.label_words * sizeof(uint64_t));
		layout_carry(before, entries->values, after, fresh.values, fresh.count * cells);
	}
	entries_finish(entries);
	*entries = fresh;
}

size_t entries_end_of_pane(const struct entries *entries, size_t first)
{
	size_t end = first;
	while (end < entries->count && entries_time(entries, end) == entries_time(entries, first))
		end++;
	return end;
}

struct ranked {
	uint64_t word;
	size_t entry;
};

/* Stably, a byte at a time, leaving out the bytes that all share. It may swap the two arrays. */
static void sort_by_word(struct ranked **items, struct ranked **spare, size_t count)
{
	uint64_t differing = 0;
	for (size_t i = 0; i < count; i++)
		differing |= (*items)[i].word ^ (*items)[0].word;
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if ((uint8_t)(differing >> shift) == 0)
			continue;
		struct ranked *from = *items, *to = *spare;
		size_t starts[UINT8_MAX + 2] = {0};
		for (size_t i = 0; i < count; i++)
			starts[1 + (uint8_t)(from[i].word >> shift)]++;
		for (size_t digit = 0; digit < UINT8_MAX; digit++)
			starts[digit + 1] += starts[digit];
		for (size_t i = 0; i < count; i++)
			to[starts[(uint8_t)(from[i].word >> shift)]++] = from[i];
		*items = to;
		*spare = from;
	}
}

/* A radix sort, because the stream waits for it, and qsort takes five times as long. */
static void sort_from_word(struct entries *entries, size_t first_word)
{
	const size_t count = entries->count;
	if (count < 2)
		return;
	struct ranked *items = memory_resize(NULL, count, sizeof(*items));
	struct ranked *spare = memory_resize(NULL, count, sizeof(*spare));
	for (size_t i = 0; i < count; i++)
		items[i].entry = i;
	for (size_t word = entries->label_words; word-- > first_word;) {
		const uint64_t sign = word == 0 ? UINT64_C(1) << 63 : 0;
		for (size_t i = 0; i < count; i++)
			items[i].word = entries_label(entries, items[i].entry)[word] ^ sign;
		sort_by_word(&items, &spare, count);
	}
	free(spare);
	struct entries sorted = {entries->label_words, .value_size = entries->value_size};
	entries_reserve(&sorted, count);
	for (size_t i = 0; i < count; i++)
		entries_append(&sorted, entries, items[i].entry, 1);
	free(items);
	entries_finish(entries);
	*entries = sorted;
}

void entries_sort(struct entries *entries)
{
	sort_from_word(entries, 0);
}

void entries_sort_by_key(struct entries *entries)
{
	sort_from_word(entries, 1);
}
