#include "io/file/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/content.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/npy.h"
#include "io/file/decoder.h"

struct reader {
	struct source source;
	struct read_options options;
	size_t record_size;
	uint64_t raw_bytes;
	struct decoder *decoder; /* NULL for raw records. */
};

static int check_whole(const struct reader *reader, uint64_t bytes, struct error *error)
{
	size_t size = reader->record_size;
	if (bytes % size == 0 || reader->options.drops_tail)
		return 0;
	return error_set(error, EINVAL,
			 "%s is not a whole number of %zu-byte records: %" PRIu64
			 " bytes are left after %" PRIu64 DECODER_TAIL_HINT,
			 reader->source.name, size, bytes % size, bytes / size);
}

/* Whether text could be records as it stands. */
static bool holds_only_chars(const struct layout *layout)
{
	layout = layout_innermost(layout);
	for (size_t i = 0; i < layout->field_count; i++)
		if (!holds_only_chars(layout->fields[i].type))
			return false;
	return layout->is_char || !layout_is_scalar(layout);
}

static int identify(const struct source *source, const struct layout *layout, enum format *format,
		    struct error *error)
{
	struct content content;
	int rc = content_identify(source->ahead, source->end, &content, error);
	if (rc != 0)
		return rc;
	if (content.format != NULL && strncmp(content.format, "pcap", strlen("pcap")) == 0) {
		*format = FORMAT_CAPTURE;
		return 0;
	}
	if (content.format != NULL)
		return error_set(
			error, EINVAL,
			"%s is in %s format; convert it to raw records, .npy or CSV, or give "
			"--input-format raw if it is records",
			source->name, content.format);
	if (layout->size == 1 || holds_only_chars(layout) ? content.text == CONTENT_DELIMITED
							  : content.text >= CONTENT_NUMBERS)
		return error_set(
			error, EINVAL,
			"%s looks like text; give --input-format csv, or raw if it is records",
			source->name);
	return 0;
}

static int find_format(struct reader *reader, const char *path, const struct layout *layout,
		       struct error *error)
{
	struct source *source = &reader->source;
	enum format *format = &reader->options.format;
	int rc = format_from_path(path, false, format, error);
	if (rc != 0 || *format != FORMAT_AUTO)
		return rc;
	rc = source_peek(source, MIN(strlen(NPY_MAGIC), layout->size), CONTENT_SAMPLE, error);
	if (rc != 0)
		return rc;
	*format = npy_has_magic(source->ahead, source->end) ? FORMAT_NPY : FORMAT_RAW;
	return *format == FORMAT_RAW ? identify(source, layout, format, error) : 0;
}

static int open_format(struct reader *reader, const struct layout *layout, struct error *error)
{
	struct source *source = &reader->source;
	const struct read_options *options = &reader->options;
	if (options->port != 0 && options->format != FORMAT_CAPTURE)
		return error_set(
			error, EINVAL,
			"--port is for captures, which %s is not read as; see --input-format",
			source->name);
	if (options->skip_rows > 0 && options->format < FORMAT_CSV)
		return error_set(
			error, EINVAL,
			"--skip-rows is for CSV, which %s is not read as; see --input-format",
			source->name);
	if (options->format == FORMAT_NPY)
		return decoder_open_npy(source, layout, options, &reader->decoder, error);
	if (options->format >= FORMAT_CSV)
		return decoder_open_csv(source, layout, options, &reader->decoder, error);
	if (options->columns.count > 0)
		return error_set(
			error, EINVAL,
			"%s is read as raw records, which have no columns; see --input-format",
			source->name);
	if (options->format == FORMAT_CAPTURE)
		return decoder_open_capture(source, layout, options, &reader->decoder, error);
	return check_whole(reader, source->size, error);
}

int reader_open(const char *path, const struct layout *layout, const struct read_options *options,
		struct reader **opened, struct error *error)
{
	struct reader *reader = memory_alloc(1, sizeof(*reader));
	reader->options = *options;
	reader->record_size = layout->size;
	int rc = source_open(&reader->source, path, options->cancel, error);
	if (rc == 0)
		rc = find_format(reader, path, layout, error);
	if (rc == 0)
		rc = open_format(reader, layout, error);
	if (rc == 0)
		*opened = reader;
	else
		reader_close(reader);
	return rc;
}

void reader_close(struct reader *reader)
{
	if (reader == NULL)
		return;
	if (reader->decoder != NULL)
		reader->decoder->destroy(reader->decoder);
	source_close(&reader->source);
	free(reader);
}

ssize_t reader_read(struct reader *reader, void *records, size_t capacity, struct error *error)
{
	if (reader->decoder != NULL)
		return reader->decoder->read(reader->decoder, records, capacity, error);
	size_t size = reader->record_size;
	ssize_t got = source_read(&reader->source, records, capacity * size, size, error);
	if (got < 0)
		return got;
	reader->raw_bytes += (size_t)got;
	int rc = check_whole(reader, reader->raw_bytes, error);
	if (rc == 0 && (size_t)got % size != 0)
		log_warning("%s: left out the last %zu bytes, which are no whole record",
			    reader->source.name, (size_t)got % size);
	return rc != 0 ? rc : got / (ssize_t)size;
}

bool reader_is_capture(const struct reader *reader)
{
	return reader->options.format == FORMAT_CAPTURE;
}

int reader_read_payload(struct reader *reader, struct captured *payload, size_t *records,
			struct error *error)
{
	return reader->decoder->read_payload(reader->decoder, payload, records, error);
}

uint64_t reader_empty_rows(const struct reader *reader)
{
	return reader->decoder != NULL ? reader->decoder->empty_rows : 0;
}

double reader_progress(const struct reader *reader)
{
	const struct source *source = &reader->source;
	return source->size > 0 ? MIN(1, (double)source->bytes_read / (double)source->size) : -1;
}
