/* Reads the usual row of a CSV file in one pass, where the line lies. Anything unusual, and every
 * error, is left to libcsv and the decoder, so that both ways give the same records. */
#pragma once

#include "io/file/csv_cell.h"
#include "io/file/match.h"

struct csv_quick;

/* For rows of exactly so many cells. NULL if such a file has no usual rows. All that it is given
 * outlives it. */
struct csv_quick *csv_quick_create(const struct match *match, size_t columns,
				   struct csv_notation *notation, enum csv_chars *chars);
void csv_quick_destroy(struct csv_quick *quick);

/* Into a record that started zeroed, and is spoilt if the answer is no. */
bool csv_quick_read(const struct csv_quick *quick, const char *line, size_t length, void *record);
