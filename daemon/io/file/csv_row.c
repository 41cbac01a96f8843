#include "io/file/csv_row.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define MAX_ROW (64 * MIB)

static int is_padding(unsigned char c)
{
	/* The last ended a text file under DOS. */
	return c == ' ' || c == '\t' || c == '\x1a';
}

void csv_row_init(struct csv_row *row, char delimiter)
{
	*row = (struct csv_row){.complete = true};
	REQUIRE(csv_init(&row->parser, CSV_STRICT | CSV_REPALL_NL | CSV_EMPTY_IS_NULL) == 0);
	csv_set_delim(&row->parser, (unsigned char)delimiter);
	csv_set_space_func(&row->parser, is_padding);
	csv_set_blk_size(&row->parser, 64 * KIB);
}

void csv_row_finish(struct csv_row *row)
{
	csv_free(&row->parser);
	free((void *)row->cells);
	free(row->text);
}

static void on_cell(void *bytes, size_t size, void *context)
{
	struct csv_row *row = context;
	if (bytes == NULL && csv_get_delim(&row->parser) == ' ')
		return;
	if (row->used + size + 1 > row->capacity) {
		row->capacity = 2 * (row->used + size + 1);
		row->text = memory_resize(row->text, row->capacity, 1);
	}
	if (bytes != NULL)
		memcpy(row->text + row->used, bytes, size);
	row->text[row->used + size] = '\0';
	row->used += size + 1;
	row->count++;
	row->blank &= size == 0;
	row->quoted_empty |= size == 0 && bytes != NULL;
}

static void on_row_end(int terminator UNUSED, void *context)
{
	struct csv_row *row = context;
	if (row->count > row->cell_capacity) {
		row->cell_capacity = row->count;
		row->cells = memory_resize((void *)row->cells, row->count, sizeof(*row->cells));
	}
	char *cell = row->text;
	for (size_t i = 0; i < row->count; i++, cell += strlen(cell) + 1)
		row->cells[i] = cell;
	row->complete = true;
}

static bool parse(struct csv_row *row, const char *text, size_t length)
{
	return csv_parse(&row->parser, text, length, on_cell, on_row_end, row) == length;
}

int csv_row_feed(struct csv_row *row, const struct lines *lines, const char *line, size_t length,
		 struct error *error)
{
	/* The second byte of a line end is known only with the next line. */
	bool owes_lf = !row->complete && lines->after_crlf;
	if (row->complete) {
		row->count = row->used = row->fed = 0;
		row->complete = row->quoted_empty = false;
		row->blank = true;
	}
	row->fed += length + 1;
	if (row->fed > MAX_ROW)
		return error_set(error, EINVAL, "a quote is never closed");
	if (parse(row, "\n", owes_lf) && parse(row, line, length) &&
	    parse(row, lines->after_cr ? "\r" : "\n", 1))
		return 0;
	if (csv_error(&row->parser) != CSV_EPARSE)
		return error_set(error, ENOMEM, "%s", csv_strerror(csv_error(&row->parser)));
	return error_set(
		error, EINVAL,
		"column %zu has a stray quote; put the cell in quotes and double those in it",
		row->count + 1);
}
