#include "cli/sample.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "transform/describe.h"

static int read_records(const char *path, size_t size, struct sample *sample, struct error *error)
{
	FILE *file = fopen(path, "rbe");
	if (file == NULL)
		return error_errno(error, "cannot read %s", path);
	size_t got = fread(sample->records, 1, sample->count * size, file);
	fclose(file);
	sample->count = got / size;
	if (got == 0 || got % size != 0)
		return error_set(error, EINVAL, "%s is not a whole number of %zu-byte records",
				 path, size);
	return 0;
}

int sample_load(const struct cli *cli, const struct transform *transform, size_t bytes,
		struct sample *sample, struct error *error)
{
	sample->count = MAX(1, bytes / MAX(transform->in_size, transform->out_size));
	sample->records = memory_alloc(sample->count, transform->in_size);
	const char *path = cli_option(cli, "input");
	if (path != NULL)
		return read_records(path, transform->in_size, sample, error);
	uint64_t seed = 1;
	layout_fill_random(transform->in_layout, sample->records, sample->count, &seed);
	return 0;
}

void sample_finish(struct sample *sample)
{
	free(sample->records);
}
