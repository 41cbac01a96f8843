/* Records to try a transform on: the start of --input's file, or random ones. */
#pragma once

#include "cli/file_options.h"
#include "compile/transform.h"

/* What a command that takes a sample declares. */
#define SAMPLE_OPTIONS {"input", "FILE", "take records from this file, not at random"}, READ_OPTIONS

struct sample {
	void *records;
	size_t count; /* At least 1. */
};

/* Takes as many records as make about bytes of input or of output, whichever is larger. */
int sample_load(const struct cli *cli, const struct transform *transform, size_t bytes,
		struct sample *sample, struct error *error);
void sample_finish(struct sample *sample);
