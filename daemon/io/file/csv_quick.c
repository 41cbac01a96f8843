#include "io/file/csv_quick.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"

#define LONGEST_CELL 256

enum way {
	WAY_SKIP,
	WAY_FLOAT,
	WAY_DOUBLE,
	WAY_INTEGER,
	WAY_CELL, /* By csv_cell_read, as is a number that is not plain. */
};

struct column {
	enum way way;
	size_t offset, size;
	int64_t least, greatest;
	const struct leaf *leaf;
	enum csv_chars *chars;
};

struct csv_quick {
	struct csv_notation *notation;
	size_t count;
	struct column columns[];
};

static struct column plan_column(const struct leaf *leaf, enum csv_chars *chars)
{
	const struct layout *type = leaf->place.type;
	struct column column = {WAY_CELL, leaf->place.offset, type->size, .leaf = leaf, chars};
	if (type->kind == LAYOUT_FLOAT)
		column.way = type->size == sizeof(float) ? WAY_FLOAT : WAY_DOUBLE;
	if ((type->kind != LAYOUT_SIGNED && type->kind != LAYOUT_UNSIGNED) || type->is_char ||
	    type->is_big_endian || leaf->place.bit_width != 0)
		return column;
	layout_number least, greatest;
	layout_range(&leaf->place, &least, &greatest);
	column.way = WAY_INTEGER;
	column.least = (int64_t)least;
	column.greatest = (int64_t)MIN(greatest, INT64_MAX);
	return column;
}

struct csv_quick *csv_quick_create(const struct match *match, size_t columns,
				   struct csv_notation *notation, enum csv_chars *chars)
{
	struct csv_quick *quick = memory_alloc(1, sizeof(*quick) + columns * sizeof(struct column));
	*quick = (struct csv_quick){notation, .count = columns};
	bool is_usual = notation->delimiter != ' ', has_any = false;
	for (size_t i = 0; i < match->leaves.count; i++) {
		if (match->column_of[i] == MATCH_ZERO)
			continue;
		struct column *column = &quick->columns[match->column_of[i]];
		is_usual &= column->way == WAY_SKIP;
		has_any = true;
		*column = plan_column(&match->leaves.items[i], &chars[i]);
	}
	if (is_usual && has_any)
		return quick;
	free(quick);
	return NULL;
}

void csv_quick_destroy(struct csv_quick *quick)
{
	free(quick);
}

/* These return where the cell ends, or NULL. */
static const char *scan_number(const struct column *column, const char *at, const char *end,
			       char *record)
{
	union {
		float single;
		double wide;
		int64_t integer;
	} value;
	const char *last = NULL;
	if (column->way == WAY_DOUBLE) {
		last = number_scan_double(at, end, &value.wide);
	} else if (column->way == WAY_FLOAT) {
		last = number_scan_float(at, end, &value.single);
	} else if (column->way == WAY_INTEGER) {
		last = number_scan_integer(at, end, &value.integer);
		if (last != NULL &&
		    (value.integer < column->least || value.integer > column->greatest))
			return NULL;
	}
	if (last != NULL && column->size == sizeof(value))
		memcpy(record + column->offset, &value, sizeof(value));
	else if (last != NULL)
		memcpy(record + column->offset, &value, column->size);
	return last;
}

/* Until the decimal mark is certain: whether a number has no point, or is one more like 1.234. */
static bool settles_nothing(const struct csv_notation *notation, const char *at, const char *last)
{
	at += *at == '-';
	const char *point = memchr(at, '.', (size_t)(last - at));
	return point == NULL ||
	       (notation->decimal == '.' && point > at && point - at <= 3 && *at != '0' &&
		last - point == 4 && point[1] <= '9' && point[2] <= '9' && point[3] <= '9');
}

static bool is_padding(char c)
{
	return c == ' ' || c == '\t' || c == '\x1a';
}

static const char *scan_cell(const struct csv_quick *quick, const struct column *column,
			     const char *at, const char *end, char *record)
{
	const char delimiter = quick->notation->delimiter;
	const bool is_quoted = at < end && *at == '"';
	const char *last = at += is_quoted;
	while (last < end && *last != '"' && (is_quoted || *last != delimiter))
		last++;
	const size_t length = (size_t)(last - at);
	if (is_quoted != (last < end && *last == '"'))
		return NULL;
	if (column->way == WAY_SKIP)
		return last + is_quoted;
	/* A row of empty cells may be no record. */
	if (length == 0 || length >= LONGEST_CELL || is_padding(*at) || is_padding(last[-1]) ||
	    (is_quoted && last + 1 < end && last[1] != delimiter))
		return NULL;
	char cell[LONGEST_CELL];
	*(char *)mempcpy(cell, at, length) = '\0';
	struct error ignored;
	int rc =
		csv_cell_read(quick->notation, cell, column->leaf, column->chars, record, &ignored);
	return rc == 0 ? last + is_quoted : NULL;
}

bool csv_quick_read(const struct csv_quick *quick, const char *line, size_t length, void *record)
{
	const struct csv_notation *notation = quick->notation;
	const char delimiter = notation->delimiter;
	const bool has_point = notation->certain && notation->decimal == '.';
	const char *at = line, *end = line + length;
	for (const struct column *column = quick->columns;; column++, at++) {
		const char *last = scan_number(column, at, end, record);
		if (last == NULL || (last < end && *last != delimiter) ||
		    last[-1] == ')' /* nan(7) */ ||
		    (!has_point && !settles_nothing(notation, at, last)))
			last = scan_cell(quick, column, at, end, record);
		if (last == NULL || last == end || column + 1 == quick->columns + quick->count)
			return last == end && column + 1 == quick->columns + quick->count;
		if (*last != delimiter)
			return false;
		at = last;
	}
}
