/* layout_fill_random. It fills a field of many records at a time, so that it walks the layout once
 * for each block of records and not once for each value. */
#include "layout/record.h"

#include <string.h>

#define BLOCK_SIZE (32 * KIB)
#define LARGEST_INTEGER 100

/* The same place in count records or elements. */
struct column {
	char *base;
	size_t stride, count;
};

/* SplitMix64. */
static uint64_t next_random(uint64_t *state)
{
	uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

static uint64_t random_below(uint64_t limit, uint64_t *state)
{
	return (next_random(state) >> 32) * limit >> 32;
}

/* The bit patterns from 0.5 up to 2 are consecutive: two exponents, with any fraction. */
static void fill_floats(size_t size, struct column column, uint64_t *state)
{
	for (size_t i = 0; i < column.count; i++) {
		uint64_t bits = next_random(state);
		uint32_t narrow = 0x3f000000 + (uint32_t)(bits >> 40);
		uint64_t wide = UINT64_C(0x3fe0000000000000) + (bits >> 11);
		if (size == sizeof(narrow))
			memcpy(column.base + i * column.stride, &narrow, sizeof(narrow));
		else
			memcpy(column.base + i * column.stride, &wide, sizeof(wide));
	}
}

static void fill_integers(const struct layout_field *place, struct column column, uint64_t *state)
{
	const struct layout *type = place->type;
	layout_number least;
	layout_number greatest;
	layout_range(place, &least, &greatest);
	uint64_t first = greatest > 1;
	uint64_t choices = (uint64_t)MIN(greatest, LARGEST_INTEGER) + 1 - first;
	size_t low_byte = place->offset + (type->is_big_endian ? type->size - 1 : 0);
	for (size_t i = 0; i < column.count; i++) {
		char *record = column.base + i * column.stride;
		if (type->enumerator_count > 0) {
			size_t choice = random_below(type->enumerator_count, state);
			layout_write(place, record, type->enumerators[choice].value);
		} else if (place->bit_width != 0) {
			layout_write(place, record, first + random_below(choices, state));
		} else {
			/* The other bytes are zero already. */
			record[low_byte] = (char)(first + random_below(choices, state));
		}
	}
}

static void fill(const struct layout_field *place, struct column column, uint64_t *state)
{
	const struct layout *type = place->type;
	if (type->kind == LAYOUT_FLOAT) {
		column.base += place->offset;
		fill_floats(type->size, column, state);
	} else if (layout_is_scalar(type)) {
		fill_integers(place, column, state);
	} else if (type->kind != LAYOUT_ARRAY) {
		for (size_t i = 0; i < (type->kind == LAYOUT_UNION ? 1 : type->field_count); i++) {
			struct layout_field member = layout_member(place, i);
			fill(&member, column, state);
		}
	} else if (type->length <= column.count) {
		for (size_t i = 0; i < type->length; i++) {
			struct layout_field item = layout_item(place, i);
			fill(&item, column, state);
		}
	} else {
		/* The array is the longer way, so each one becomes a column. */
		struct layout_field first = layout_item(place, 0);
		for (size_t i = 0; i < column.count; i++)
			fill(&first,
			     (struct column){column.base + i * column.stride, first.type->size,
					     type->length},
			     state);
	}
}

void layout_fill_random(const struct layout *layout, void *records, size_t count, uint64_t *seed)
{
	struct layout_field whole = layout_whole(layout);
	size_t step = MAX(BLOCK_SIZE / layout->size, 1);
	for (size_t done = 0; done < count; done += step) {
		struct column block = {(char *)records + done * layout->size, layout->size,
				       MIN(step, count - done)};
		memset(block.base, 0, block.count * layout->size);
		fill(&whole, block, seed);
	}
}
