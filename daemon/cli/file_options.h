/* The options of the commands that read or write files of records. */
#pragma once

#include "base/text.h"
#include "cli/cli.h"
#include "io/file/format.h"

/* clang-format off */
#define READ_OPTIONS                                                                               \
	{"input-format", "FORMAT", "raw, npy, csv or pcap; by default the extension decides"},     \
	{"port", "N", "of a capture, take only the UDP payloads to this port"},                    \
	{"column", "FIELD=COLUMN", "take a field from this column; may repeat"},                   \
	{"decimal", "MARK", "point or comma, where a CSV file leaves it open"},                    \
	{"no-header", NULL, "the CSV file starts with its first row"},                             \
	{"skip-rows", "N", "skip this many CSV rows under the header, such as units"},             \
	{"missing", "nan", "read empty, NA and null CSV cells of float fields as NaN"},            \
	{"drop-tail", NULL, "leave out what a killed writer left unfinished at the end"}

#define WRITE_OPTIONS                                                                              \
	{"output-format", "FORMAT", "raw, npy, csv, tsv, json or text; by default by the extension"}
/* clang-format on */

int file_options_read(const struct cli *cli, struct read_options *options, struct error *error);
int file_options_write(const struct cli *cli, enum format *format, struct error *error);

/* For run and recv, whose --output is short for --output-format unless it names an output. */
bool file_options_is_format(const struct cli *cli, const char *argument);
int file_options_write_or_output(const struct cli *cli, enum format *format, struct error *error);

/* The end of a summary: "; skipped 2 rows of empty cells", or nothing. */
struct short_text file_options_skipped(uint64_t empty_rows);

/* As cli_fail_by_code, but silent when the output's reader, such as head, has had enough. */
enum exit_status file_options_fail(int rc, const struct error *error);
