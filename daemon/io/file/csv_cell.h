/* One leaf's value as the text of a CSV cell, both ways. */
#pragma once

#include <stdio.h>

#include "io/file/leaves.h"
#include "io/file/lines.h"

/* What is known of how a file writes numbers. */
struct csv_notation {
	char decimal; /* '.' or ','; 0 until a number has shown which. */
	bool certain; /* From the user or a clear number, so the other mark groups thousands. */
	bool missing_is_nan;
	char delimiter;
	const struct lines *lines; /* Whose text ahead may settle an ambiguous number. */
};

/* What a lone char's column has held so far, since 7 may be a number or a character. */
enum csv_chars {
	CSV_CHARS_UNKNOWN,
	CSV_CHARS_NUMBERS,
	CSV_CHARS_LETTERS,
};

/* Stores the cell in a record that started zeroed. chars is the leaf's own, from row to row. Errors
 * name neither the cell nor its place. */
int csv_cell_read(struct csv_notation *notation, const char *cell, const struct leaf *leaf,
		  enum csv_chars *chars, void *record, struct error *error);

void csv_cell_write(const struct leaf *leaf, const void *record, FILE *out);
