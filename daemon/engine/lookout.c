#include "engine/lookout.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"

#define LARGEST_RECORD (64 * MIB)
#define MOST_CALLS 16384 /* To make again, for one sighting. */
#define NS_PER_BYTE 50   /* A watch rests so long for what it has taken. */

_Static_assert(PLAN_MAX_GROUPS <= 64, "a group is a bit");

enum post {
	POST_INPUT,
	POST_TAP,
	POST_GROUP
};

struct piece {
	struct piece *next;
	uint64_t job, first; /* Where it is from. */
	size_t count;
	unsigned char records[];
};

struct watch {
	uint64_t serial;
	enum post post;
	size_t index; /* Of the tap or the group. */
	size_t steps; /* Those of the group that make its records; 0 if they are the source. */
	size_t size, most;
	bool is_exact;

	size_t room; /* Records, or calls. */
	uint64_t rests_until, skipped;
	struct piece *pieces; /* The latest first. */
};

void lookout_init(struct lookout *lookout)
{
	pthread_mutex_init(&lookout->lock, NULL);
}

void lookout_finish(struct lookout *lookout)
{
	pthread_mutex_destroy(&lookout->lock);
}

static const struct layout *post_at_stream(const struct plan *plan, size_t stream,
					   struct watch *watch)
{
	watch->index = plan->streams[stream].tap;
	watch->post = stream == PLAN_INPUT        ? POST_INPUT
		      : watch->index != PLAN_NONE ? POST_TAP
						  : POST_GROUP;
	for (size_t i = 0; watch->post == POST_GROUP && i < plan->group_count; i++)
		watch->index = plan->groups[i].source == stream ? i : watch->index;
	return plan->streams[stream].layout;
}

static const struct layout *find_post(const struct transform *transform, const char *name,
				      struct watch *watch)
{
	const struct plan *plan = &transform->plan;
	watch->is_exact = true;
	if (strcmp(name, "last") == 0)
		return post_at_stream(plan, plan->taps[0], watch);
	for (size_t stream = 0; stream < plan->stream_count; stream++) {
		if (strcmp(name, transform_stream_name(transform, stream).text) == 0)
			return post_at_stream(plan, stream, watch);
	}
	for (size_t i = 0; i < plan->group_count; i++) {
		const struct group *group = &plan->groups[i];
		bool filters = false;
		for (size_t k = 0; k + 1 < group->step_count; k++) {
			filters |= group->steps[k]->form == STEP_FILTER;
			*watch = (struct watch){.post = POST_GROUP, i, k + 1, .is_exact = !filters};
			if (strcmp(name, group->steps[k]->name) == 0)
				return group->steps[k]->out;
		}
	}
	return NULL;
}

static int refuse_name(const struct transform *transform, const char *name, struct error *error)
{
	error_format(error, "there is no step '%s'; there are input",
		     text_escape(name, strlen(name)).text);
	for (const struct group *group = transform->plan.groups;
	     group < transform->plan.groups + transform->plan.group_count; group++) {
		for (size_t k = 0; k < group->step_count; k++)
			error_append(error, ", %s", group->steps[k]->name);
		if (group->turned_down != PLAN_NONE)
			error_append(error, ", %s.filtered", group->steps[0]->name);
	}
	return -EINVAL;
}

static void note_groups(struct lookout *lookout)
{
	uint64_t groups = 0;
	for (size_t i = 0; i < lookout->count; i++) {
		if (lookout->watches[i]->post == POST_GROUP)
			groups |= UINT64_C(1) << lookout->watches[i]->index;
	}
	lookout->groups = groups;
}

int lookout_open(struct lookout *lookout, const struct transform *transform, const char *name,
		 size_t bytes, struct watch **opened, const struct layout **layout,
		 struct error *error)
{
	struct watch watch = {0};
	if ((*layout = find_post(transform, name, &watch)) == NULL)
		return refuse_name(transform, name, error);
	if ((watch.size = (*layout)->size) > LARGEST_RECORD)
		return error_set(error, EINVAL, "a record of %s is too large to watch",
				 text_size(watch.size).text);
	if (lookout->count == LOOKOUT_MOST_WATCHES)
		return error_set(error, EINVAL, "%d are watching already", LOOKOUT_MOST_WATCHES);
	watch.room = watch.most =
		MAX(MIN(bytes / watch.size, watch.steps > 0 ? MOST_CALLS : SIZE_MAX), 1);
	watch.serial = ++lookout->serial;
	*opened = memory_alloc(1, sizeof(watch));
	**opened = watch;
	pthread_mutex_lock(&lookout->lock);
	lookout->watches[lookout->count++] = *opened;
	note_groups(lookout);
	pthread_mutex_unlock(&lookout->lock);
	return 0;
}

struct sighting lookout_take(struct lookout *lookout, struct watch *watch)
{
	pthread_mutex_lock(&lookout->lock);
	struct sighting sighting = {.skipped = watch->skipped, .is_exact = watch->is_exact};
	struct piece *pieces = watch->pieces;
	watch->pieces = NULL;
	watch->skipped = 0;
	if (clock_now() >= watch->rests_until)
		watch->room = watch->most;
	pthread_mutex_unlock(&lookout->lock);
	for (const struct piece *piece = pieces; piece != NULL; piece = piece->next)
		sighting.count += piece->count;
	sighting.records = memory_resize(NULL, sighting.count * watch->size + 1, 1);
	unsigned char *at = (unsigned char *)sighting.records + sighting.count * watch->size;
	for (struct piece *piece; (piece = pieces) != NULL; free(piece)) {
		at -= piece->count * watch->size;
		memcpy(at, piece->records, piece->count * watch->size);
		pieces = piece->next;
	}
	return sighting;
}

void lookout_close(struct lookout *lookout, struct watch *watch)
{
	if (watch == NULL)
		return;
	pthread_mutex_lock(&lookout->lock);
	size_t index = 0;
	while (lookout->watches[index] != watch)
		index++;
	lookout->watches[index] = lookout->watches[--lookout->count];
	note_groups(lookout);
	pthread_mutex_unlock(&lookout->lock);
	free(lookout_take(lookout, watch).records);
	free(watch);
}

bool lookout_wants_passes(struct lookout *lookout)
{
	bool wants = false;
	pthread_mutex_lock(&lookout->lock);
	for (size_t i = 0; i < lookout->count; i++)
		wants |= lookout->watches[i]->post == POST_GROUP && lookout->watches[i]->room > 0;
	pthread_mutex_unlock(&lookout->lock);
	return wants;
}

/* With the lock. Returns how many of so many units it will take, each of so many records. */
static size_t reserve(struct watch *watch, size_t units, size_t each, bool may_take)
{
	size_t taken = may_take ? MIN(units, howmany(watch->room, each)) : 0;
	watch->room -= MIN(watch->room, taken * each);
	watch->skipped += (units - taken) * each;
	if (taken > 0 && watch->room == 0)
		watch->rests_until =
			clock_now() + NS_PER_BYTE * MAX(watch->most, each) * watch->size;
	return taken;
}

static struct piece *make_piece(size_t count, size_t size, const struct job *job, size_t first)
{
	struct piece *piece = memory_resize(NULL, 1, sizeof(*piece) + count * size);
	*piece = (struct piece){.job = job->number, first, count};
	return piece;
}

/* With the lock. Passes overtake each other. */
static void add_piece(struct watch *watch, struct piece *piece)
{
	struct piece **link = &watch->pieces;
	while (*link != NULL && ((*link)->job > piece->job ||
				 ((*link)->job == piece->job && (*link)->first > piece->first)))
		link = &(*link)->next;
	piece->next = *link;
	*link = piece;
}

void lookout_see_job(struct lookout *lookout, const struct job *job)
{
	const struct transform *transform = job->version->transform;
	for (size_t i = 0; i < lookout->count; i++) {
		struct watch *watch = lookout->watches[i];
		bool is_tap = watch->post == POST_TAP;
		if (watch->post == POST_GROUP ||
		    (is_tap && job->fault != 0 && !transform_tap(transform, watch->index)->grows))
			continue;
		/* No other thread touches these watches. */
		size_t count = reserve(
			watch, is_tap ? job->results[watch->index].count : job->count, 1, true);
		if (count == 0)
			continue;
		struct piece *piece = make_piece(count, watch->size, job, 0);
		memcpy(piece->records, is_tap ? job->results[watch->index].data : job->in,
		       count * watch->size);
		add_piece(watch, piece);
	}
}

/* One watch's look at one slice. The watch is a copy, since it may be closed meanwhile. */
struct look {
	struct pass *pass;
	struct cpu_pass *cpu;
	struct lookout_source source;
	struct watch watch;
	size_t slice, units;
};

static bool copy_source(const struct look *look, void *to, ptrdiff_t offset, size_t size)
{
	const struct pass *pass = look->pass;
	size_t stream = pass->plan->groups[look->watch.index].source;
	const unsigned char *from =
		look->source.records != NULL ? look->source.records : pass->streams[stream].records;
	if (look->source.records == NULL && stream == PLAN_INPUT && pass->scattered) {
		from = pass_input_of(pass, look->slice);
		offset -= (ptrdiff_t)(pass->streams[stream].starts[look->slice] *
				      pass->plan->streams[stream].size);
	}
	return look->source.copy(to, from + offset, size) != NULL;
}

static size_t call_again(const struct look *look, void *results)
{
	const struct pass_calls *calls = &look->pass->calls[look->watch.index];
	struct job *job = look->pass->slices[look->slice].job;
	struct group group = look->pass->plan->groups[look->watch.index];
	const struct step *step = group.steps[0];
	group.step_count = look->watch.steps;
	size_t first = calls->starts[look->slice], pitch = step->stride * step->in->size;
	size_t past = step->history * step->in->size,
	       size = past + (look->units - 1) * pitch + step->in->size;
	unsigned char *in = memory_aligned(TRANSFORM_MAX_ALIGN, size);
	struct chain chain;
	struct chain_call call = {&chain,
				  &group,
				  in + past,
				  look->units,
				  calls->position + first * step->stride,
				  cpu_pass_params(look->cpu, job),
				  .out = results};
	bool has_run =
		chain_init(&chain, &group) && job->fault == 0 &&
		copy_source(look, in, calls->offset + (ptrdiff_t)(first * pitch) - (ptrdiff_t)past,
			    size) &&
		chain_run(&call) == 0;
	chain_finish(&chain);
	free(in);
	return has_run ? call.results : 0;
}

static struct piece *take_piece(const struct look *look, size_t each)
{
	const struct pass *pass = look->pass;
	const struct slice *slice = &pass->slices[look->slice];
	const uint32_t *starts = pass->streams[pass->plan->groups[look->watch.index].source].starts;
	const size_t size = look->watch.size;
	/* After a window there is one pass at a time. */
	bool is_in_turn = pass->root != PLAN_INPUT;
	struct piece *piece = make_piece(look->units * each, size, slice->job, slice->first);
	piece->job = is_in_turn ? 0 : piece->job;
	piece->first = is_in_turn ? clock_now() : piece->first;
	if (look->watch.steps > 0)
		piece->count = call_again(look, piece->records);
	else if (!copy_source(look, piece->records, (ptrdiff_t)(starts[look->slice] * size),
			      look->units * size))
		piece->count = 0;
	return piece;
}

/* With the lock: the group's watch with the least serial after this one. */
static struct watch *find_next(struct lookout *lookout, size_t group, uint64_t serial)
{
	struct watch *next = NULL;
	for (size_t i = 0; i < lookout->count; i++) {
		struct watch *watch = lookout->watches[i];
		if (watch->post == POST_GROUP && watch->index == group && watch->serial > serial &&
		    (next == NULL || watch->serial < next->serial))
			next = watch;
	}
	return next;
}

/* The lock is not held while records are copied or made, so the loop never waits for that. */
static void look_at_pass(struct lookout *lookout, struct look *look, struct watch *watch)
{
	const struct pass *pass = look->pass;
	const struct group *group = &pass->plan->groups[watch->index];
	const uint32_t *starts = watch->steps > 0 ? pass->calls[watch->index].starts
						  : pass->streams[group->source].starts;
	const size_t each = watch->steps > 0 ? group->steps[0]->each : 1;
	look->watch = *watch;
	for (look->slice = 0; look->slice < pass->slice_count; look->slice++) {
		look->units = reserve(watch, starts[look->slice + 1] - starts[look->slice], each,
				      look->source.copy != NULL);
		if (look->units == 0)
			continue;
		pthread_mutex_unlock(&lookout->lock);
		struct piece *piece = take_piece(look, each);
		pthread_mutex_lock(&lookout->lock);
		watch = find_next(lookout, look->watch.index, look->watch.serial - 1);
		if (watch == NULL || watch->serial != look->watch.serial) {
			free(piece);
			return;
		}
		add_piece(watch, piece);
	}
}

void lookout_see_group(struct pass *pass, struct cpu_pass *cpu, size_t index,
		       struct lookout_source source)
{
	struct lookout *lookout = pass->batch->lookout;
	struct look look = {pass, cpu, .source = source};
	pthread_mutex_lock(&lookout->lock);
	for (struct watch *watch; (watch = find_next(lookout, index, look.watch.serial)) != NULL;)
		look_at_pass(lookout, &look, watch);
	pthread_mutex_unlock(&lookout->lock);
}
