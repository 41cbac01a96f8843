/* Records to measure with: more than the caches hold, and room for their results. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "compile/transform.h"

#define WORKLOAD_BYTES (128 * MIB)

struct workload {
	size_t in_size, out_size;
	size_t count;
	unsigned char *in, *out; /* Whole pages, so that they can be pinned. */
	uint8_t *keep;
};

/* Repeats the sample's records until there are enough. Finish it on failure too. */
int workload_init(struct workload *workload, const struct transform *transform, const void *sample,
		  size_t sample_count, struct error *error);
void workload_finish(struct workload *workload);
