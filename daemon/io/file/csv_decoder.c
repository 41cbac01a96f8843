/* decoder_open_csv: finds the header and the delimiter, then turns rows into records. */
#include "io/file/decoder.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "io/file/csv_cell.h"
#include "io/file/csv_quick.h"
#include "io/file/csv_row.h"
#include "io/file/match.h"

#define MAX_TITLE_LINES 100
/* A comma or a space may also be part of a cell, so they come last. */
#define DELIMITERS "\t;|, "

enum {
	ROW_SPLIT = 1,
	ROW_READ
};

struct csv_decoder {
	struct decoder decoder;
	const struct read_options *options;
	const struct layout *layout;
	struct match match;
	enum csv_chars *chars; /* For each leaf. */
	struct lines lines;
	struct csv_row row;
	uint64_t row_line;  /* Where the row starts. */
	bool row_is_unread; /* Without a header, the first row has been split already. */
	bool has_records;
	uint64_t comments; /* Skipped so far. */
	size_t least_columns, most_columns;
	struct csv_notation notation;
	struct csv_quick *quick; /* Or NULL. */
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

static int fail_at_row(const struct csv_decoder *csv, int rc, struct error *error)
{
	struct error cause = *error;
	if (csv->lines.unfinished && csv->has_records)
		error_format(error, "%s; the row has no line end" DECODER_TAIL_HINT, cause.text);
	return fail_at(csv, rc, error);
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
	if (csv_row_feed(row, &csv->lines, line, length, &error) != 0 || !row->complete ||
	    row->blank)
		return false;
	csv->notation.delimiter = delimiter;
	csv->most_columns = csv->least_columns = row->count;
	while (row->cells[csv->least_columns - 1][0] == '\0')
		csv->least_columns--;

	bool named = !csv->options->no_header;
	struct match_columns columns = {named ? row->cells : NULL, csv->least_columns};
	match_finish(&csv->match);
	int rc = match_init(&csv->match, csv->layout, &csv->options->columns, columns, &error);
	bool is_data = named && is_all_numbers(row);
	if (rc == 0 && !is_data)
		return true;
	if (is_data && miss->score > 0)
		return false;
	/* With no name to go by, a line that has a real delimiter beats a title. */
	size_t score =
		is_data ? 2 : 1 + (row->count > 1 && delimiter != ' ') + 2 * csv->match.found;
	if (is_data)
		error_format(&error,
			     "expected a header that names the columns, such as %s; if there "
			     "is none, give --no-header",
			     csv->match.leaves.items[0].name);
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
	uint64_t last = csv->lines.number + MAX_TITLE_LINES;
	while (csv->lines.number < last && !(no_header && miss.score > 0)) {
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

/* The skipped lines are not parsed, so they may hold anything. Empty ones do not count. */
static int skip_rows(struct csv_decoder *csv, struct error *error)
{
	for (uint64_t left = csv->options->skip_rows; left > 0;) {
		const char *line = NULL;
		size_t length = 0;
		int rc = lines_next(&csv->lines, &line, &length, error);
		if (rc != 0 || line == NULL)
			return rc;
		left -= length > 0;
	}
	return 0;
}

/* A row of empty cells is a record if every field can be empty. Nothing but empty text is written
 * as "". */
static bool is_empty_record(const struct csv_decoder *csv)
{
	bool missing = csv->options->missing_is_nan;
	for (size_t i = 0; i < csv->match.leaves.count; i++) {
		const struct leaf *leaf = &csv->match.leaves.items[i];
		if (csv->match.column_of[i] != MATCH_ZERO && !leaf_is_text(leaf) &&
		    !(missing && leaf->place.type->kind == LAYOUT_FLOAT))
			return false;
	}
	return missing || csv->row.quoted_empty;
}

/* Counts the rows of empty cells. An empty line is one only in a file of one column. */
static bool skip_blank(struct csv_decoder *csv)
{
	const struct csv_row *row = &csv->row;
	if (!row->blank)
		return false;
	/* Python's csv module ends lines in CR CR LF on Windows. */
	bool second_cr = csv->lines.after_cr && !csv->lines.after_crlf;
	if (row->count == 0 && (csv->most_columns > 1 || second_cr))
		return true;
	if (is_empty_record(csv))
		return false;
	csv->decoder.empty_rows++;
	return true;
}

static bool starts_with_number(const struct csv_decoder *csv)
{
	for (size_t i = 0; i < csv->match.leaves.count; i++) {
		const struct leaf *leaf = &csv->match.leaves.items[i];
		if (csv->match.column_of[i] == 0 && !leaf_is_text(leaf) &&
		    !leaf->place.type->is_char)
			return true;
	}
	return false;
}

/* "#N/A,2" is no comment, nor is a whole row whose first cell is the text "# 7". */
static bool is_comment(const struct csv_decoder *csv, const char *line, size_t length)
{
	char delimiter = csv->notation.delimiter;
	if (length == 0 || line[0] != '#')
		return false;
	bool lacks_cells = csv->least_columns > 1 && memchr(line, delimiter, length) == NULL;
	if (length > 1 && line[1] != ' ' && !lacks_cells)
		return false;
	if (starts_with_number(csv))
		return true;
	struct csv_row row;
	struct error ignored;
	csv_row_init(&row, delimiter);
	bool is_row = csv_row_feed(&row, &csv->lines, line, length, &ignored) == 0 &&
		      (!row.complete || row.count >= csv->least_columns);
	csv_row_finish(&row);
	return !is_row;
}

/* Even a row that has all its cells may lack the last one's last digits. */
static int drop_tail(struct csv_decoder *csv)
{
	log_warning("%s:%" PRIu64 ": left out the last row, which has no line end",
		    csv->lines.source->name, csv->row_line);
	csv->row.complete = true;
	return 0;
}

static bool read_quickly(const struct csv_decoder *csv, const char *line, size_t length,
			 void *record)
{
	return csv->quick != NULL && csv->row.complete && line != NULL &&
	       csv_quick_read(csv->quick, line, length, memset(record, 0, csv->layout->size));
}

/* ROW_SPLIT, ROW_READ if it is in the record already, 0 at the end, or a negative errno. */
static int next_row(struct csv_decoder *csv, void *record, struct error *error)
{
	if (csv->row_is_unread) {
		csv->row_is_unread = false;
		return ROW_SPLIT;
	}
	for (;;) {
		const char *line = NULL;
		size_t length = 0;
		int rc = lines_next(&csv->lines, &line, &length, error);
		if (rc != 0 || (line == NULL && csv->row.complete))
			return rc;
		if (csv->row.complete && is_comment(csv, line, length)) {
			csv->comments++;
			continue;
		}
		if (csv->row.complete)
			csv->row_line = csv->lines.number;
		if (csv->lines.unfinished && csv->options->drops_tail)
			return drop_tail(csv);
		if (read_quickly(csv, line, length, record))
			return ROW_READ;
		rc = line != NULL ? csv_row_feed(&csv->row, &csv->lines, line, length, error)
				  : error_set(error, EINVAL, "a quote is never closed");
		if (rc != 0)
			return fail_at_row(csv, rc, error);
		if (csv->row.complete && !skip_blank(csv))
			return ROW_SPLIT;
	}
}

static int decode_row(struct csv_decoder *csv, void *record, struct error *error)
{
	const struct csv_row *row = &csv->row;
	const struct match *match = &csv->match;
	size_t count = row->blank ? csv->least_columns : row->count;
	while (count > csv->most_columns && row->cells[count - 1][0] == '\0')
		count--;
	/* A line that ends in a delimiter has no column there, only room for a shifted one. */
	bool shifted = count > csv->least_columns && !csv->options->no_header &&
		       row->cells[csv->least_columns][0] != '\0';
	if (count < csv->least_columns || count > csv->most_columns || shifted)
		return error_set(error, EINVAL, "the row has %zu cell%s, but the %s has %zu", count,
				 count == 1 ? "" : "s",
				 csv->options->no_header ? "first" : "header", csv->least_columns);
	memset(record, 0, csv->layout->size);
	for (size_t i = 0; i < match->leaves.count; i++) {
		size_t column = match->column_of[i];
		if (column == MATCH_ZERO)
			continue;
		const struct leaf *leaf = &match->leaves.items[i];
		const char *cell = row->blank ? "" : row->cells[column];
		int rc = csv_cell_read(&csv->notation, cell, leaf, &csv->chars[i], record, error);
		if (rc != 0) {
			error_prefix(error, "'%s' in column %zu (%s)",
				     text_escape(cell, strlen(cell)).text, column + 1, leaf->name);
			return rc;
		}
	}
	return 0;
}

/* A first row in which no cell starts like a number may hold units. */
static int fail_in_row(const struct csv_decoder *csv, int rc, struct error *error)
{
	bool may_be_units = !csv->has_records;
	for (size_t i = 0; i < csv->row.count; i++) {
		const char *cell = csv->row.cells[i];
		may_be_units &= !isdigit((unsigned char)cell[strspn(cell, "+-.")]);
	}
	if (may_be_units) {
		struct error cause = *error;
		uint64_t above = csv->options->skip_rows + csv->comments + csv->decoder.empty_rows;
		error_format(error, "%s; if this row is not data, give --skip-rows %" PRIu64,
			     cause.text, above + 1);
	}
	return fail_at_row(csv, rc, error);
}

static ssize_t read_records(struct decoder *self, void *records, size_t capacity,
			    struct error *error)
{
	struct csv_decoder *csv = CONTAINER_OF(self, struct csv_decoder, decoder);
	size_t count = 0;
	for (; count < capacity && (count == 0 || lines_are_ready(&csv->lines)); count++) {
		void *record = (char *)records + count * csv->layout->size;
		int rc = next_row(csv, record, error);
		if (rc < 0)
			return rc;
		if (rc == 0)
			break;
		rc = rc == ROW_SPLIT ? decode_row(csv, record, error) : 0;
		if (rc != 0)
			return fail_in_row(csv, rc, error);
		csv->has_records = true;
	}
	return (ssize_t)count;
}

static void destroy(struct decoder *self)
{
	struct csv_decoder *csv = CONTAINER_OF(self, struct csv_decoder, decoder);
	csv_row_finish(&csv->row);
	lines_finish(&csv->lines);
	match_finish(&csv->match);
	csv_quick_destroy(csv->quick);
	free(csv->chars);
	free(csv);
}

int decoder_open_csv(struct source *source, const struct layout *layout,
		     const struct read_options *options, struct decoder **decoder,
		     struct error *error)
{
	struct csv_decoder *csv = memory_alloc(1, sizeof(*csv));
	*csv = (struct csv_decoder){
		.decoder = {.read = read_records, .destroy = destroy},
		.options = options,
		.layout = layout,
		.notation = {options->decimal, options->decimal != 0, options->missing_is_nan,
			     .lines = &csv->lines},
	};
	*decoder = &csv->decoder;
	csv_row_init(&csv->row, ',');
	int rc = match_check_mappings(layout, &options->columns, error);
	if (rc == 0)
		rc = lines_init(&csv->lines, source, error);
	if (rc == 0 && options->no_header)
		rc = skip_rows(csv, error);
	if (rc == 0)
		rc = find_header(csv, error);
	if (rc != 0)
		return rc;
	csv->chars = memory_alloc(csv->match.leaves.count, sizeof(*csv->chars));
	csv->quick = csv_quick_create(&csv->match, csv->least_columns, &csv->notation, csv->chars);
	return options->no_header ? 0 : skip_rows(csv, error);
}
