/* One leaf's value as the text of a CSV cell, both ways. */
#pragma once

#include <stdio.h>

#include "files/leaves.h"
#include "files/lines.h"

/* What is known of a file's decimal mark. */
struct csv_notation {
	char decimal; /* '.' or ','; 0 until a number has shown which. */
	bool given;   /* By the user, so that the other mark groups thousands. */
	char delimiter;
	const struct lines *lines; /* Whose text ahead may settle an ambiguous number. */
};

/* Stores the cell in a record that started zeroed. Errors name neither the cell nor its place. */
int csv_cell_read(struct csv_notation *notation, const char *cell, const struct leaf *leaf,
		  void *record, struct error *error);

void csv_cell_write(const struct leaf *leaf, const void *record, FILE *out);
