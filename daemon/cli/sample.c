#include "cli/sample.h"

#include <errno.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "io/file/reader.h"
#include "layout/record.h"

static int read_records(const struct cli *cli, const char *path, const struct layout *layout,
			struct sample *sample, struct error *error)
{
	struct read_options options;
	struct reader *reader = NULL;
	int rc = file_options_read(cli, &options, error);
	if (rc == 0)
		rc = reader_open(path, layout, &options, &reader, error);
	if (rc != 0)
		return rc;
	size_t capacity = sample->count;
	ssize_t got = 0;
	for (sample->count = 0; sample->count < capacity; sample->count += (size_t)got) {
		got = reader_read(reader, (char *)sample->records + sample->count * layout->size,
				  capacity - sample->count, error);
		if (got <= 0)
			break;
	}
	if (got >= 0 && reader_empty_rows(reader) > 0)
		log_info("read %zu records from %s%s", sample->count, path,
			 file_options_skipped(reader_empty_rows(reader)).text);
	reader_close(reader);
	if (got < 0)
		return (int)got;
	return sample->count > 0 ? 0 : error_set(error, EINVAL, "%s has no records", path);
}

int sample_load(const struct cli *cli, const struct transform *transform, size_t bytes,
		struct sample *sample, struct error *error)
{
	sample->count = MAX(1, bytes / transform->plan.record_bytes);
	sample->records = memory_alloc(sample->count, transform->in_size);
	const char *path = cli_option(cli, "input");
	if (path != NULL)
		return read_records(cli, path, transform->in_layout, sample, error);
	uint64_t seed = 1;
	layout_fill_random(transform->in_layout, sample->records, sample->count, &seed);
	return 0;
}

void sample_finish(struct sample *sample)
{
	free(sample->records);
}
