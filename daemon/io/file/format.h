/* The formats of files of records, and the options for reading them. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"
#include "settings/settings.h"

enum format {
	FORMAT_CAPTURE, /* Input only. */
	FORMAT_RAW,
	FORMAT_NPY,
	FORMAT_CSV,
	FORMAT_TSV,
	FORMAT_TEXT, /* Named fields, for people. This and the next are for output only. */
	FORMAT_JSON, /* An object a line. */
	FORMAT_AUTO,
};

/* What it points to outlives the reader. */
struct read_options {
	enum format format;
	struct setting_list columns; /* Each "FIELD=COLUMN". */
	char decimal;                /* '.', ',', or 0 to find out. */
	bool no_header;
	bool missing_is_nan;
	bool drops_tail;    /* What a writer that was killed left unfinished is no error. */
	uint64_t skip_rows; /* Under the header. */
	/* For a capture. */
	unsigned port; /* Or 0 for any. */
	enum framing_kind framing;
	size_t header;
	bool by_payload; /* A read gives the records of one payload at most. */
	/* Or NULL. Once any thread sets it, a read that waits for a pipe fails with -ECANCELED. */
	const atomic_bool *cancel;
};

int format_parse(const char *name, bool for_output, enum format *format, struct error *error);

/* Replaces FORMAT_AUTO if the path's extension names a format. Fails for an extension that
 * promises something else, such as .xlsx. */
int format_from_path(const char *path, bool for_output, enum format *format, struct error *error);
