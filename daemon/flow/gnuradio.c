/* The header is a magic number, a version, the offset and the number of tags, all little-endian.
 * A tag is its offset and three values: key, value and source. Values are big-endian, and only
 * their types tell their sizes. */
#include "flow/gnuradio.h"

#include <endian.h>
#include <stdbool.h>
#include <string.h>

#include "base/util.h"

static const uint8_t start[] = {0xf0, 0x5f, 1};

enum value_type {
	TYPE_TRUE,
	TYPE_FALSE,
	TYPE_SYMBOL,
	TYPE_INT32,
	TYPE_DOUBLE,
	TYPE_COMPLEX,
	TYPE_NIL,
	TYPE_PAIR,
	TYPE_VECTOR,
	TYPE_DICT,
	TYPE_NUMBERS,
	TYPE_UINT64,
	TYPE_TUPLE,
	TYPE_INT64,
};

struct cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

static void skip(struct cursor *cursor, uint64_t size)
{
	cursor->failed |= size > cursor->left;
	size = MIN(size, cursor->left);
	cursor->at += size;
	cursor->left -= size;
}

static uint64_t take(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;
	for (size_t i = 0; i < MIN(size, cursor->left); i++)
		value = value << 8 | cursor->at[i];
	skip(cursor, size);
	return value;
}

static void skip_numbers(struct cursor *cursor)
{
	/* Unsigned and signed integers of each width, then floats, then complex ones. */
	static const uint8_t sizes[] = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16};
	uint64_t type = take(cursor, 1);
	uint64_t count = take(cursor, 4);
	skip(cursor, take(cursor, 1));
	skip(cursor, type < ARRAY_LENGTH(sizes) ? count * sizes[type] : UINT64_MAX);
}

/* Returns how many values follow as its parts. */
static uint64_t skip_value(struct cursor *cursor)
{
	static const uint8_t sizes[] = {[TYPE_INT32] = 4,
					[TYPE_DOUBLE] = 8,
					[TYPE_COMPLEX] = 16,
					[TYPE_UINT64] = 8,
					[TYPE_INT64] = 8};
	uint64_t type = take(cursor, 1);
	if (type == TYPE_PAIR || type == TYPE_DICT)
		return 2;
	if (type == TYPE_VECTOR || type == TYPE_TUPLE)
		return take(cursor, 4);
	if (type == TYPE_SYMBOL)
		skip(cursor, take(cursor, 2));
	else if (type == TYPE_NUMBERS)
		skip_numbers(cursor);
	else
		skip(cursor, type < ARRAY_LENGTH(sizes) ? sizes[type] : UINT64_MAX);
	return 0;
}

size_t gnuradio_measure_header(const uint8_t *bytes, size_t size)
{
	if (size < GNURADIO_BARE_HEADER || memcmp(bytes, start, sizeof(start)) != 0)
		return 0;
	struct cursor cursor = {bytes, size, false};
	skip(&cursor, sizeof(start) + sizeof(uint64_t));
	for (uint64_t tags = __builtin_bswap64(take(&cursor, 8)); tags > 0 && !cursor.failed;
	     tags--) {
		skip(&cursor, sizeof(uint64_t));
		for (uint64_t values = 3; values > 0 && !cursor.failed; values--)
			values += skip_value(&cursor);
	}
	return cursor.failed ? 0 : size - cursor.left;
}

void gnuradio_write_header(uint64_t offset, uint8_t *bytes)
{
	const uint64_t numbers[] = {htole64(offset), 0};
	memcpy(mempcpy(bytes, start, sizeof(start)), numbers, sizeof(numbers));
}
