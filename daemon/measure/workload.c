#include "measure/workload.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"

int workload_init(struct workload *workload, const struct transform *transform, const void *sample,
		  size_t sample_count, struct error *error)
{
	size_t count = MAX(WORKLOAD_BYTES / MAX(transform->in_size, transform->out_size), 2);
	*workload = (struct workload){
		.in_size = transform->in_size,
		.out_size = transform->out_size,
		.count = count,
		.in = memory_map(count * transform->in_size),
		.out = memory_map(count * transform->out_size),
		.keep = memory_map(count),
	};
	if (workload->in == NULL || workload->out == NULL || workload->keep == NULL)
		return error_set(error, ENOMEM, "no memory for %zu records to measure with", count);
	for (size_t first = 0; first < count; first += sample_count)
		memcpy(workload->in + first * workload->in_size, sample,
		       MIN(sample_count, count - first) * workload->in_size);
	return 0;
}

void workload_finish(struct workload *workload)
{
	memory_unmap(workload->in, workload->count * workload->in_size);
	memory_unmap(workload->out, workload->count * workload->out_size);
	memory_unmap(workload->keep, workload->count);
}
