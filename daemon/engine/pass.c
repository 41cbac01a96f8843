#include "engine/pass.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static uint32_t *new_starts(void)
{
	return memory_alloc(BATCH_MAX_SLICES + 1, sizeof(uint32_t));
}

void pass_init(struct pass *pass, const struct plan *plan, struct order *order, size_t root)
{
	*pass = (struct pass){.order = order,
			      .root = root,
			      .slices =
				      memory_resize(NULL, BATCH_MAX_SLICES, sizeof(struct slice))};
	for (size_t i = 0; i < plan->stream_count; i++) {
		pass->streams[i].starts = new_starts();
		if (plan->streams[i].tap != PLAN_NONE && plan->streams[i].ratio == 0)
			pass->streams[i].places =
				memory_resize(NULL, BATCH_MAX_SLICES, sizeof(size_t));
	}
	for (size_t i = 0; i < plan->group_count; i++) {
		pass->calls[i].starts = new_starts();
		pass->calls[i].refused =
			plan->groups[i].steps[0]->keeping.key_count > 0 ? new_starts() : NULL;
	}
}

void pass_finish(struct pass *pass)
{
	for (size_t i = 0; i < PLAN_MAX_STREAMS; i++) {
		free(pass->streams[i].starts);
		free(pass->streams[i].places);
	}
	for (size_t i = 0; i < PLAN_MAX_GROUPS; i++) {
		free(pass->calls[i].starts);
		free(pass->calls[i].refused);
	}
	free(pass->slices);
}

void pass_begin(struct pass *pass, struct batch *batch, size_t part, size_t parts)
{
	pass->batch = batch;
	pass->order = batch->order;
	pass->plan = &batch->version->transform->plan;
	pass->ticket = batch->ticket + part;
	pass->scattered = true;
	pass->slice_count = 0;
	size_t begin = batch->records * part / parts;
	size_t end = batch->records * (part + 1) / parts;
	uint32_t *starts = pass->streams[PLAN_INPUT].starts;
	pass->event = batch->slices[0].job->event;
	pass->image = batch->slices[0].job->image;
	if (pass->event != EVENT_NONE) {
		pass->slices[pass->slice_count++] = batch->slices[0];
		starts[1] = 0;
	}
	size_t at = 0;
	for (const struct slice *slice = batch->slices; at < end; at += slice++->count) {
		if (at + slice->count <= begin)
			continue;
		size_t skipped = begin > at ? begin - at : 0;
		size_t stop = MIN(at + slice->count, end);
		pass->slices[pass->slice_count++] =
			(struct slice){slice->job, slice->first + skipped, stop - at - skipped};
		starts[pass->slice_count] = (uint32_t)(stop - begin);
	}
}

void pass_begin_after_window(struct pass *pass, const struct pass *closing, uint64_t ticket,
			     struct slice results, enum job_event event)
{
	pass->batch = closing->batch;
	pass->plan = closing->plan;
	pass->ticket = ticket;
	pass->event = event;
	pass->image = closing->image;
	pass->slices[0] = results;
	pass->slice_count = 1;
	pass->streams[pass->root].starts[1] = (uint32_t)results.count;
}

const void *pass_input_of(const struct pass *pass, size_t slice)
{
	const struct slice *own = &pass->slices[slice];
	return (const char *)own->job->in + own->first * pass->plan->streams[PLAN_INPUT].size;
}

void *pass_results_of(const struct pass *pass, size_t stream, size_t slice)
{
	const struct stream *planned = &pass->plan->streams[stream];
	size_t place = planned->ratio > 0 ? pass->slices[slice].first * planned->ratio
					  : pass->streams[stream].places[slice];
	return (char *)pass->slices[slice].job->results[planned->tap].data + place * planned->size;
}

static size_t length_of(const uint32_t *starts, size_t slice)
{
	return starts[slice + 1] - starts[slice];
}

static size_t count_calls(const struct pass *pass, size_t group, size_t slice)
{
	const struct pass_calls *calls = &pass->calls[group];
	size_t refused = calls->refused != NULL ? calls->refused[slice] : 0;
	return (length_of(calls->starts, slice) - refused) *
	       pass->plan->groups[group].steps[0]->each;
}

/* The calls on the way to a stream whose results did not get there. */
static size_t count_filtered(const struct pass *pass, size_t stream, size_t slice)
{
	size_t count = 0;
	while (stream != pass->root) {
		size_t index = pass->plan->streams[stream].producer;
		const struct group *group = &pass->plan->groups[index];
		count += count_calls(pass, index, slice) -
			 length_of(pass->streams[stream].starts, slice);
		stream = group->source;
	}
	return count;
}

static void place_results(struct pass *pass, size_t stream)
{
	const struct stream *planned = &pass->plan->streams[stream];
	struct pass_stream *own = &pass->streams[stream];
	for (size_t i = 0; i < pass->slice_count; i++) {
		struct job_results *results = &pass->slices[i].job->results[planned->tap];
		own->places[i] = results->count;
		results->count += length_of(own->starts, i);
		if (planned->grows && results->count > own->places[i])
			results->data = memory_resize(results->data, results->count, planned->size);
		results->filtered += count_filtered(pass, stream, i);
	}
}

bool pass_take_turn(struct pass *pass, size_t stream, struct tail_moves *moves)
{
	if (!turn_take(&pass->order->streams[stream].turn, pass->ticket))
		return false;
	struct pass_stream *own = &pass->streams[stream];
	size_t count = pass_count(pass, own->starts);
	own->position = atomic_fetch_add(&pass->order->streams[stream].position, count);
	*moves = order_plan_moves(pass->plan, stream, own->position, count);
	own->tail_size = moves->fetch_size;
	if (own->places != NULL)
		place_results(pass, stream);
	return true;
}

void pass_save_stream(const struct pass *pass, size_t stream)
{
	struct stream_image *image = &pass->image->streams[stream];
	image->position = pass->streams[stream].position;
	image->tail_size = order_tail_size(pass->plan, stream, image->position);
	if (image->tail_size > 0)
		image->tail = memcpy(memory_resize(NULL, 1, image->tail_size),
				     pass->order->streams[stream].tail, image->tail_size);
}

bool pass_arrive(struct pass *pass, size_t stream)
{
	struct tail_moves moves;
	if (!pass->plan->streams[stream].ordered)
		return true;
	if (!pass_take_turn(pass, stream, &moves))
		return false;
	if (pass->plan->streams[stream].tail_room > 0) {
		unsigned char *records = pass->streams[stream].records;
		unsigned char *tail = pass->order->streams[stream].tail;
		memcpy(records - moves.fetch_size, tail + moves.fetch_from, moves.fetch_size);
		memcpy(tail + moves.store_to, records + moves.store_from, moves.store_size);
	}
	if (pass->event == EVENT_SAVE)
		pass_save_stream(pass, stream);
	turn_give(&pass->order->streams[stream].turn);
	return true;
}

const struct pass_calls *pass_plan_calls(struct pass *pass, size_t index)
{
	const struct group *group = &pass->plan->groups[index];
	const struct step *step = group->steps[0];
	const struct pass_stream *source = &pass->streams[group->source];
	struct pass_calls *calls = &pass->calls[index];
	size_t given = pass->plan->streams[group->source].size;
	size_t size = step->in->size;
	bool as_given = given == size && step->stride == 1;

	unsigned __int128 bytes = (unsigned __int128)source->position * given;
	size_t held = as_given ? 0 : (size_t)(bytes % size);
	uint64_t position = as_given ? source->position : (uint64_t)(bytes / size);
	size_t skipped = (step->stride - position % step->stride) % step->stride;
	calls->position = position + skipped;
	calls->offset = (ptrdiff_t)(skipped * size) - (ptrdiff_t)held;
	for (size_t i = 1; i <= pass->slice_count; i++) {
		size_t called = source->starts[i];
		if (!as_given)
			called = ((held + called * given) / size + step->stride - 1 - skipped) /
				 step->stride;
		calls->starts[i] = (uint32_t)called;
		pass->streams[group->out].starts[i] = (uint32_t)(called * step->each);
	}
	if (calls->refused != NULL)
		memset(calls->refused, 0, pass->slice_count * sizeof(*calls->refused));
	calls->end = position + (held + pass_count(pass, source->starts) * given) / size;
	pass->batch->groups[index].records_in += calls->end - position;
	return calls;
}

uint64_t pass_position_at(const struct pass *pass, size_t index, size_t slice)
{
	const struct group *group = &pass->plan->groups[index];
	const struct pass_stream *source = &pass->streams[group->source];
	unsigned __int128 records = source->position + source->starts[slice];
	return (uint64_t)(records * pass->plan->streams[group->source].size /
			  group->steps[0]->in->size);
}

void pass_note_results(struct pass *pass, size_t index, size_t slice, size_t results)
{
	const struct group *group = &pass->plan->groups[index];
	uint32_t *kept = pass->streams[group->out].starts;
	kept[slice + 1] = kept[slice] + (uint32_t)results;
	if (group->turned_down == PLAN_NONE)
		return;
	uint32_t *down = pass->streams[group->turned_down].starts;
	down[slice + 1] = down[slice] + (uint32_t)(count_calls(pass, index, slice) - results);
}

void pass_count_results(struct pass *pass, size_t index)
{
	const struct group *group = &pass->plan->groups[index];
	struct batch_group *totals = &pass->batch->groups[index];
	size_t results = pass_count(pass, pass->streams[group->out].starts);
	size_t calls = 0;
	for (size_t i = 0; group->filters && i < pass->slice_count; i++)
		calls += count_calls(pass, index, i);
	totals->records_out += results;
	totals->records_filtered += group->filters ? calls - results : 0;
}

bool pass_end_calls(struct pass *pass, size_t index)
{
	const struct group *group = &pass->plan->groups[index];
	pass_count_results(pass, index);
	return pass_arrive(pass, group->out) &&
	       (group->turned_down == PLAN_NONE || pass_arrive(pass, group->turned_down));
}

size_t pass_find_slice(const struct pass *pass, const uint32_t *starts, size_t record)
{
	size_t low = 0;
	for (size_t high = pass->slice_count; low + 1 < high;) {
		size_t middle = (low + high) / 2;
		if (starts[middle] <= record)
			low = middle;
		else
			high = middle;
	}
	return low;
}

static void copy_part(const struct pass *pass, size_t stream, size_t part, size_t parts)
{
	const struct pass_stream *own = &pass->streams[stream];
	size_t size = pass->plan->streams[stream].size;
	size_t at = pass_count(pass, own->starts) * part / parts;
	size_t end = pass_count(pass, own->starts) * (part + 1) / parts;
	for (size_t slice = pass_find_slice(pass, own->starts, at); at < end; slice++) {
		size_t stop = MIN(own->starts[slice + 1], end);
		size_t skipped = (at - own->starts[slice]) * size;
		if (stop == at)
			continue;
		if (stream == PLAN_INPUT)
			memcpy(own->records + at * size,
			       (const char *)pass_input_of(pass, slice) + skipped,
			       (stop - at) * size);
		else
			memcpy((char *)pass_results_of(pass, stream, slice) + skipped,
			       own->records + at * size, (stop - at) * size);
		at = stop;
	}
}

void pass_gather(const struct pass *pass, size_t part, size_t parts)
{
	copy_part(pass, PLAN_INPUT, part, parts);
}

void pass_scatter(const struct pass *pass, size_t stream, size_t part, size_t parts)
{
	copy_part(pass, stream, part, parts);
}
