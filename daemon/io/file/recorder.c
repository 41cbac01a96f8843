#include "io/file/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/writer.h"
#include "io/file/csv_cell.h"
#include "io/file/json_record.h"
#include "io/file/npy_header.h"
#include "layout/record.h"

#define TEXT_BLOCK (64 * KIB) /* Rows are gathered up to this size, and never cut. */

struct recorder {
	struct sink sink;
	struct layout *layout;
	enum format format;
	struct leaves leaves; /* CSV and TSV. */
	off_t header_offset;  /* .npy. */
	uint64_t count;
};

/* Writes what the writer holds, and closes it. */
static int write_text(struct recorder *recorder, struct writer *writer, struct error *error)
{
	char *text = writer_close(writer);
	int rc = sink_write(&recorder->sink, &(struct iovec){text, writer->size}, 1, error);
	free(text);
	return rc;
}

static void end_cell(const struct recorder *recorder, size_t index, FILE *out)
{
	int delimiter = recorder->format == FORMAT_TSV ? '\t' : ',';
	fputc(index + 1 < recorder->leaves.count ? delimiter : '\n', out);
}

static int start_table(struct recorder *recorder, struct error *error)
{
	int rc = leaves_init(&recorder->leaves, recorder->layout, NULL, error);
	if (rc != 0)
		return rc;
	struct writer header;
	FILE *out = writer_open(&header);
	for (size_t i = 0; i < recorder->leaves.count; i++) {
		fputs(recorder->leaves.items[i].name, out);
		end_cell(recorder, i, out);
	}
	return write_text(recorder, &header, error);
}

static int start_npy(struct recorder *recorder, struct error *error)
{
	recorder->header_offset = lseek(recorder->sink.fd, 0, SEEK_CUR);
	if (recorder->header_offset < 0 || (fcntl(recorder->sink.fd, F_GETFL) & O_APPEND) != 0)
		return error_set(
			error, EINVAL,
			"cannot write .npy to %s: it starts with the number of records, so it "
			"cannot be piped or appended; name a file, or use raw or csv",
			recorder->sink.name);
	struct writer header;
	npy_header_write(recorder->layout, 0, writer_open(&header));
	return write_text(recorder, &header, error);
}

static int update_header(struct recorder *recorder, uint64_t count, struct error *error)
{
	if (recorder->format != FORMAT_NPY)
		return 0;
	struct writer header;
	npy_header_write(recorder->layout, count, writer_open(&header));
	char *text = writer_close(&header);
	int rc = sink_rewrite(&recorder->sink, recorder->header_offset,
			      &(struct iovec){text, header.size}, error);
	free(text);
	return rc;
}

static int start(const char *path, const struct layout *layout, enum format format, bool live,
		 struct recorder **started, struct error *error)
{
	struct recorder *recorder = memory_alloc(1, sizeof(*recorder));
	int rc = (live ? sink_create : sink_open)(&recorder->sink, path, error);
	if (rc == 0 && format == FORMAT_AUTO)
		format = recorder_is_terminal(recorder) ? FORMAT_TEXT : FORMAT_RAW;
	recorder->layout = layout_copy(layout);
	recorder->format = format;
	if (rc == 0 && format == FORMAT_NPY)
		rc = start_npy(recorder, error);
	if (rc == 0 && (format == FORMAT_CSV || format == FORMAT_TSV))
		rc = start_table(recorder, error);
	if (rc == 0)
		*started = recorder;
	else
		recorder_close(recorder);
	return rc;
}

int recorder_open(const char *path, const struct layout *layout, enum format format,
		  struct recorder **opened, struct error *error)
{
	int rc = format_from_path(path, true, &format, error);
	return rc != 0 ? rc : start(path, layout, format, false, opened, error);
}

int recorder_create(const char *path, const struct layout *layout, struct recorder **created,
		    struct error *error)
{
	enum format format = FORMAT_AUTO;
	if (format_from_path(path, true, &format, error) != 0)
		return error_set(error, EINVAL, "cannot write %s: use raw records, .npy or .csv",
				 path);
	return start(path, layout, format, true, created, error);
}

static void print_record(const struct recorder *recorder, const void *record, FILE *out)
{
	if (recorder->format == FORMAT_TEXT)
		layout_print_record(recorder->layout, record, out);
	if (recorder->format == FORMAT_JSON)
		json_record_write(recorder->layout, record, out);
	for (size_t i = 0; i < recorder->leaves.count; i++) {
		csv_cell_write(&recorder->leaves.items[i], record, out);
		end_cell(recorder, i, out);
	}
}

static int print_blocks(struct recorder *recorder, const struct iovec *blocks, size_t count,
			struct error *error)
{
	struct writer rows;
	writer_open(&rows);
	for (const struct iovec *block = blocks; block < blocks + count; block++) {
		for (size_t at = 0; at < block->iov_len; at += recorder->layout->size) {
			print_record(recorder, (const char *)block->iov_base + at, rows.out);
			if (ftello(rows.out) < (off_t)TEXT_BLOCK)
				continue;
			int rc = write_text(recorder, &rows, error);
			if (rc != 0)
				return rc;
			writer_open(&rows);
		}
	}
	return write_text(recorder, &rows, error);
}

int recorder_write_blocks(struct recorder *recorder, const struct iovec *blocks, size_t count,
			  struct error *error)
{
	struct sink *sink = &recorder->sink;
	off_t size_before = sink->size;
	uint64_t total = recorder->count;
	for (size_t i = 0; i < count; i++)
		total += blocks[i].iov_len / recorder->layout->size;
	int rc = recorder->format == FORMAT_RAW || recorder->format == FORMAT_NPY
			 ? sink_write(sink, blocks, count, error)
			 : print_blocks(recorder, blocks, count, error);
	/* Afterwards, so that the header never promises more than there is. */
	if (rc == 0 && sink->is_live)
		rc = update_header(recorder, total, error);
	if (rc == 0)
		recorder->count = total;
	else if (sink->is_live)
		sink_cut(sink, size_before);
	return rc;
}

int recorder_write(struct recorder *recorder, const void *records, size_t count,
		   struct error *error)
{
	const struct iovec block = {(void *)records, count * recorder->layout->size};
	return recorder_write_blocks(recorder, &block, count > 0, error);
}

int recorder_commit(struct recorder *recorder, struct error *error)
{
	int rc = recorder->sink.is_live ? 0 : update_header(recorder, recorder->count, error);
	return rc != 0 ? rc : sink_commit(&recorder->sink, error);
}

void recorder_close(struct recorder *recorder)
{
	if (recorder == NULL)
		return;
	if (recorder->sink.is_live && recorder->sink.fd >= 0 && recorder->count == 0)
		sink_remove(&recorder->sink);
	sink_close(&recorder->sink);
	leaves_finish(&recorder->leaves);
	layout_destroy(recorder->layout);
	free(recorder);
}

bool recorder_is_terminal(const struct recorder *recorder)
{
	return isatty(recorder->sink.fd);
}

const struct sink *recorder_sink(const struct recorder *recorder)
{
	return &recorder->sink;
}
