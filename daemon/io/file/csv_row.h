/* Splits lines into the cells of one row, on libcsv. */
#pragma once

#include <csv.h>
#include <stdbool.h>

#include "io/file/lines.h"

struct csv_row {
	char **cells; /* Strings, which the caller may change, once the row is complete. */
	size_t count;
	bool complete;     /* False inside a quoted cell that goes on in the next line. */
	bool blank;        /* Every cell is empty. */
	bool quoted_empty; /* Some cell is "". */

	struct csv_parser parser;
	char *text; /* The cells, end to end. */
	size_t used, capacity, cell_capacity, fed;
};

/* A space as the delimiter means any run of spaces. */
void csv_row_init(struct csv_row *row, char delimiter);
void csv_row_finish(struct csv_row *row);

/* Adds the line that lines last returned; after a complete row it starts the next. A quoted cell
 * keeps its line ends as they are. After a failure the row can only be finished. */
int csv_row_feed(struct csv_row *row, const struct lines *lines, const char *line, size_t length,
		 struct error *error);
