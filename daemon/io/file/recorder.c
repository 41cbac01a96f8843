#include "io/file/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "io/file/csv_cell.h"
#include "io/file/npy_header.h"
#include "io/file/sink.h"
#include "layout/record.h"

struct recorder {
	struct sink sink;
	const struct layout *layout;
	enum format format;
	struct leaves leaves; /* CSV and TSV. */
	off_t header_offset;  /* .npy. */
	uint64_t count;
};

static void end_cell(const struct recorder *recorder, size_t index)
{
	int delimiter = recorder->format == FORMAT_TSV ? '\t' : ',';
	fputc(index + 1 < recorder->leaves.count ? delimiter : '\n', recorder->sink.out);
}

static int start_table(struct recorder *recorder, struct error *error)
{
	int rc = leaves_init(&recorder->leaves, recorder->layout, NULL, error);
	for (size_t i = 0; i < recorder->leaves.count; i++) {
		fputs(recorder->leaves.items[i].name, recorder->sink.out);
		end_cell(recorder, i);
	}
	return rc;
}

static int start_npy(struct recorder *recorder, struct error *error)
{
	FILE *out = recorder->sink.out;
	recorder->header_offset = ftello(out);
	if (recorder->header_offset < 0 || (fcntl(fileno(out), F_GETFL) & O_APPEND) != 0)
		return error_set(
			error, EINVAL,
			"cannot write .npy to %s: it starts with the number of records, so it "
			"cannot be piped or appended; name a file, or use raw or csv",
			recorder->sink.name);
	npy_header_write(recorder->layout, 0, out);
	return 0;
}

int recorder_open(const char *path, const struct layout *layout, enum format format,
		  struct recorder **opened, struct error *error)
{
	int rc = format_from_path(path, true, &format, error);
	if (rc != 0)
		return rc;
	struct recorder *recorder = memory_alloc(1, sizeof(*recorder));
	rc = sink_open(&recorder->sink, path, error);
	if (rc == 0 && format == FORMAT_AUTO)
		format = recorder_is_terminal(recorder) ? FORMAT_TEXT : FORMAT_RAW;
	recorder->layout = layout;
	recorder->format = format;
	if (rc == 0 && format == FORMAT_NPY)
		rc = start_npy(recorder, error);
	if (rc == 0 && (format == FORMAT_CSV || format == FORMAT_TSV))
		rc = start_table(recorder, error);
	if (rc == 0)
		*opened = recorder;
	else
		recorder_close(recorder);
	return rc;
}

static void print_record(const struct recorder *recorder, const void *record)
{
	if (recorder->format == FORMAT_TEXT)
		layout_print_record(recorder->layout, record, recorder->sink.out);
	for (size_t i = 0; i < recorder->leaves.count; i++) {
		csv_cell_write(&recorder->leaves.items[i], record, recorder->sink.out);
		end_cell(recorder, i);
	}
}

int recorder_write(struct recorder *recorder, const void *records, size_t count,
		   struct error *error)
{
	FILE *out = recorder->sink.out;
	size_t size = recorder->layout->size;
	recorder->count += count;
	if (recorder->format != FORMAT_RAW && recorder->format != FORMAT_NPY) {
		for (size_t i = 0; i < count && !ferror(out); i++)
			print_record(recorder, (const char *)records + i * size);
	} else if (count > 0) {
		fwrite(records, size, count, out);
	}
	return sink_flush(&recorder->sink, error);
}

int recorder_commit(struct recorder *recorder, struct error *error)
{
	FILE *out = recorder->sink.out;
	if (recorder->format == FORMAT_NPY) {
		bool rewound = fseeko(out, recorder->header_offset, SEEK_SET) == 0;
		if (rewound)
			npy_header_write(recorder->layout, recorder->count, out);
		if (!rewound || fseeko(out, 0, SEEK_END) != 0)
			return error_errno(error, "cannot write %s", recorder->sink.name);
	}
	return sink_commit(&recorder->sink, error);
}

void recorder_close(struct recorder *recorder)
{
	if (recorder == NULL)
		return;
	sink_close(&recorder->sink);
	leaves_finish(&recorder->leaves);
	free(recorder);
}

bool recorder_is_terminal(const struct recorder *recorder)
{
	return isatty(fileno(recorder->sink.out));
}
