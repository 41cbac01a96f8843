#include "engine/batch.h"

const char *job_describe_fault(int fault)
{
	if (fault == JOB_GPU_FAULT)
		return "was on the GPU when it failed";
	return guard_describe((enum guard_result)fault);
}

size_t batch_staged_in(const struct batch *batch)
{
	size_t size = batch->version->transform->in_size;
	return batch->route == ROUTE_STAGED ? batch->records * size : 0;
}

size_t batch_staged_out(const struct batch *batch)
{
	size_t size = batch->version->transform->out_size;
	return batch->route != ROUTE_DIRECT ? batch->records * size : 0;
}

struct batch_cursor batch_part(const struct batch *batch, size_t part, size_t parts)
{
	size_t start = batch->records * part / parts;
	size_t low = 0;
	for (size_t high = batch->slice_count; low + 1 < high;) {
		size_t middle = (low + high) / 2;
		if (batch->slices[middle].offset <= start)
			low = middle;
		else
			high = middle;
	}
	return (struct batch_cursor){&batch->slices[low], start,
				     batch->records * (part + 1) / parts};
}

bool batch_next(struct batch_cursor *cursor, struct slice *piece)
{
	if (cursor->at == cursor->end)
		return false;
	const struct slice *slice = cursor->slice++;
	size_t skipped = cursor->at - slice->offset;
	*piece = (struct slice){
		.job = slice->job,
		.first = slice->first + skipped,
		.offset = cursor->at,
		.count = MIN(slice->count - skipped, cursor->end - cursor->at),
	};
	cursor->at += piece->count;
	return true;
}

void batch_finish_piece(const struct batch *batch, const struct slice *piece)
{
	const struct transform *transform = batch->version->transform;
	struct job *job = piece->job;
	if (transform->form == TRANSFORM_FILTER &&
	    atomic_fetch_sub(&job->uncompacted, piece->count) == piece->count && job->fault == 0)
		job->kept = transform->compact(job->out, job->keep, job->count);
}
