/* decoder_open_csv: finds the header and the delimiter, then turns rows into records. */
#include "files/decoder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "files/csv_cell.h"
#include "files/csv_row.h"
#include "files/match.h"

#define MAX_TITLE_LINES 100
/* A comma or a space may also be part of a cell, so they come last. */
#define DELIMITERS "\t;|, "

struct csv_decoder {
	struct decoder decoder;
	const struct read_options *options;
	size_t record_size;
	struct leaves leaves;
	size_t *column_of;
	struct lines lines;
	struct csv_row row;
	uint64_t row_line;  /* Where the row starts. */
	bool row_is_unread; /* Without a header, the first row has been split already. */
	size_t least_columns, most_columns;
	struct csv_notation notation;
};

/* The line that came nearest to being the header. */
struct near_miss {
	size_t score;
	struct error error;
};

static int fail_at(const struct csv_decoder *csv, int rc, struct error *error)
{
	error_prefix(error, "%s:%" PRIu64, csv->lines.source->name, csv->row_line);
	return rc;
}

static bool is_all_numbers(const struct csv_row *row)
{
	bool any_digit = false;
	for (size_t i = 0; i < row->count; i++) {
		if (row->cells[i][strspn(row->cells[i], "0123456789+-.,eE")] != '\0')
			return false;
		any_digit |= strpbrk(row->cells[i], "0123456789") != NULL;
	}
	return any_digit;
}

/* Splits the line anew. True if it has a column for every leaf. */
static bool try_delimiter(struct csv_decoder *csv, const char *line, size_t length, char delimiter,
			  struct near_miss *miss)
{
	struct csv_row *row = &csv->row;
	csv_row_finish(row);
	csv_row_init(row, delimiter);
	struct error error;
	if (csv_row_feed(row, line, length, &error) != 0 || !row->complete || row->blank)
		return false;
	csv->notation.delimiter = delimiter;
	csv->most_columns = csv->least_columns = row->count;
	while (row->cells[csv->least_columns - 1][0] == '\0')
		csv->least_columns--;

	bool named = !csv->options->no_header;
	struct match_columns columns = {named ? row->cells : NULL, csv->least_columns};
	size_t found = 0;
	int rc = match_find(&csv->leaves, &csv->options->columns, columns, csv->column_of, &found,
			    &error);
	bool is_data = named && is_all_numbers(row);
	if (rc == 0 && !is_data)
		return true;
	if (is_data && miss->score > 0)
		return false;
	/* With no name to go by, a line that has a real delimiter beats a title. */
	size_t score = is_data ? 2 : 1 + (row->count > 1 && delimiter != ' ') + 2 * found;
	if (is_data)
		error_format(&error,
			     "expected a header that names the columns, such as %s; if there "
			     "is none, give --no-header",
			     csv->leaves.items[0].name);
	if (score > miss->score) {
		fail_at(csv, rc, &error);
		*miss = (struct near_miss){score, error};
	}
	return false;
}

static bool try_line(struct csv_decoder *csv, const char *line, size_t length,
		     struct near_miss *miss)
{
	/* As numpy.savetxt writes a header. */
	size_t comment = length > 0 && line[0] == '#';
	if (comment && csv->options->no_header)
		return false;
	comment &= length > 1 && line[1] == ' ';
	csv->row_line = csv->lines.number;
	struct near_miss own;
	own.score = 0;
	bool any = false;
	for (const char *delimiter = DELIMITERS; *delimiter != '\0'; delimiter++) {
		if (memchr(line, *delimiter, length) == NULL)
			continue;
		/* Only spaces split a line that has nothing better. */
		if (*delimiter == ' ' && any)
			break;
		any |= *delimiter != ' ';
		if (try_delimiter(csv, line + comment, length - comment, *delimiter, &own))
			return true;
	}
	/* One column, in which a comma can only be part of a number. */
	if (!any && try_delimiter(csv, line + comment, length - comment, '\t', &own))
		return true;
	if (own.score > miss->score)
		*miss = own;
	return false;
}

static int find_header(struct csv_decoder *csv, struct error *error)
{
	struct near_miss miss = {0};
	bool no_header = csv->options->no_header;
	while (csv->lines.number < MAX_TITLE_LINES && !(no_header && miss.score > 0)) {
		const char *line = NULL;
		size_t length = 0;
		int rc = lines_next(&csv->lines, &line, &length, error);
		if (rc != 0)
			return rc;
		if (line == NULL)
			break;
		if (try_line(csv, line, length, &miss)) {
			csv->row_is_unread = no_header;
			return 0;
		}
		if (no_header && miss.score == 0 && memchr(line, '"', length) != NULL &&
		    line[0] != '#')
			return fail_at(csv,
				       error_set(error, EINVAL,
						 "a quote is stray or not closed in this line"),
				       error);
	}
	if (miss.score == 0)
		return error_set(error, EINVAL, "%s has no %s", csv->lines.source->name,
				 no_header ? "rows" : "header and no rows");
	*error = miss.error;
	return -EINVAL;
}

/* A record of nothing but empty text is written as "", which is not a blank row. */
static bool is_blank(const struct csv_decoder *csv)
{
	if (!csv->row.blank || !csv->row.quoted_empty)
		return csv->row.blank;
	for (size_t i = 0; i < csv->leaves.count; i++)
		if (!leaf_is_text(&csv->leaves.items[i]))
			return true;
	return false;
}

/* 1 for a row, 0 at the end, or a negative errno. */
static int next_row(struct csv_decoder *csv, struct error *error)
{
	if (csv->row_is_unread) {
		csv->row_is_unread = false;
		return 1;
	}
	do {
		const char *line = NULL;
		size_t length = 0;
		int rc = lines_next(&csv->lines, &line, &length, error);
		if (rc != 0 || (line == NULL && csv->row.complete))
			return rc;
		if (csv->row.complete)
			csv->row_line = csv->lines.number;
		rc = line != NULL ? csv_row_feed(&csv->row, line, length, error)
				  : error_set(error, EINVAL, "a quote is never closed");
		if (rc != 0)
			return fail_at(csv, rc, error);
	} while (!csv->row.complete || is_blank(csv));
	return 1;
}

static int decode_row(struct csv_decoder *csv, void *record, struct error *error)
{
	const struct csv_row *row = &csv->row;
	size_t count = row->count;
	while (count > csv->most_columns && row->cells[count - 1][0] == '\0')
		count--;
	/* A line that ends in a delimiter has no column there, only room for a shifted one. */
	bool shifted = count > csv->least_columns && !csv->options->no_header &&
		       row->cells[csv->least_columns][0] != '\0';
	if (count < csv->least_columns || count > csv->most_columns || shifted)
		return error_set(error, EINVAL, "the row has %zu cell%s, but the %s has %zu", count,
				 count == 1 ? "" : "s",
				 csv->options->no_header ? "first" : "header", csv->least_columns);
	memset(record, 0, csv->record_size);
	for (size_t i = 0; i < csv->leaves.count; i++) {
		if (csv->column_of[i] == MATCH_ZERO)
			continue;
		const struct leaf *leaf = &csv->leaves.items[i];
		const char *cell = row->cells[csv->column_of[i]];
		int rc = csv_cell_read(&csv->notation, cell, leaf, record, error);
		if (rc != 0) {
			error_prefix(error, "'%s' in column %zu (%s)",
				     text_escape(cell, strlen(cell)).text, csv->column_of[i] + 1,
				     leaf->name);
			return rc;
		}
	}
	return 0;
}

static ssize_t read_records(struct decoder *self, void *records, size_t capacity,
			    struct error *error)
{
	struct csv_decoder *csv = CONTAINER_OF(self, struct csv_decoder, decoder);
	size_t count = 0;
	for (; count < capacity && (count == 0 || lines_are_ready(&csv->lines)); count++) {
		int rc = next_row(csv, error);
		if (rc < 0)
			return rc;
		if (rc == 0)
			break;
		rc = decode_row(csv, (char *)records + count * csv->record_size, error);
		if (rc != 0)
			return fail_at(csv, rc, error);
	}
	return (ssize_t)count;
}

static void destroy(struct decoder *self)
{
	struct csv_decoder *csv = CONTAINER_OF(self, struct csv_decoder, decoder);
	csv_row_finish(&csv->row);
	lines_finish(&csv->lines);
	leaves_finish(&csv->leaves);
	free(csv->column_of);
	free(csv);
}

int decoder_open_csv(struct source *source, const struct layout *layout,
		     const struct read_options *options, struct decoder **decoder,
		     struct error *error)
{
	struct csv_decoder *csv = memory_alloc(1, sizeof(*csv));
	*csv = (struct csv_decoder){
		.decoder = {read_records, destroy},
		.options = options,
		.record_size = layout->size,
		.notation = {options->decimal, options->decimal != 0, .lines = &csv->lines},
	};
	*decoder = &csv->decoder;
	csv_row_init(&csv->row, ',');
	int rc = leaves_init(&csv->leaves, layout, error);
	if (rc == 0)
		rc = match_check_mappings(&csv->leaves, &options->columns, error);
	if (rc == 0)
		rc = lines_init(&csv->lines, source, error);
	if (rc != 0)
		return rc;
	csv->column_of = memory_alloc(csv->leaves.count, sizeof(*csv->column_of));
	return find_header(csv, error);
}
