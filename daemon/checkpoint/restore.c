/* checkpoint_restore. A checkpoint has a position and a past for each step, and an image has them
 * for each stream, which several steps may read. */
#include <stdlib.h>

#include "base/memory.h"
#include "checkpoint/steps.h"
#include "engine/order.h"
#include "layout/carry.h"

/* How well a step knows the position of its group's source. */
enum authority {
	AUTHORITY_NONE,
	AUTHORITY_INDIFFERENT, /* Its own position makes no difference to it. */
	AUTHORITY_FOLLOWER,    /* It does not see the records that a stride skips. */
	AUTHORITY_FIRST,
};

/* What the steps so far have said about a stream. */
struct claim {
	enum authority authority;
	const char *position_by, *past_by;
	size_t past_size;
};

struct restorer {
	struct checkpoint *checkpoint;
	const struct plan *plan;
	struct image *image;
	struct claim claims[PLAN_MAX_STREAMS];
	struct error *error;
};

/* A saved step, and where it is in the plan. */
struct match {
	struct saved_step *saved;
	const struct group *group;
	size_t index;
	const struct step *step;
};

static int find_match(struct restorer *self, struct match *match)
{
	for (size_t group = 0; group < self->plan->group_count; group++) {
		match->group = &self->plan->groups[group];
		for (match->index = 0; match->index < match->group->step_count; match->index++) {
			match->step = match->group->steps[match->index];
			if (strcmp(match->step->name, match->saved->name) == 0)
				return 0;
		}
	}
	return error_set(self->error, EINVAL, "it is not among the steps any more");
}

/* The bytes that the same elements take in the new In, or 0 if that makes no sense. */
static size_t carry_incomplete(const struct saved_step *saved, const struct layout *in)
{
	const struct layout *was = plan_sole_array(saved->in), *is = plan_sole_array(in);
	if (was == NULL || is == NULL || saved->incomplete % was->element->size != 0)
		return 0;
	return saved->incomplete / was->element->size * is->element->size;
}

/* Leaves the saved step with a past in today's In, and no longer than today's history. */
static int carry_past(struct restorer *self, struct match *match)
{
	struct saved_step *saved = match->saved;
	const struct layout *in = match->step->in;
	if (saved->in == NULL)
		return 0;
	size_t spent = saved->history - MIN(saved->history, match->step->history);
	saved->history -= spent;
	size_t size = saved_step_past_size(saved);
	memmove(saved->past, saved->past + spent * saved->in->size, size);
	if (size == 0 || layout_check_same(saved->in, in, "in", self->error) == 0)
		return 0;
	if (layout_check_carry(saved->in, in, "in", self->error) != 0)
		return -EINVAL;
	size_t incomplete = carry_incomplete(saved, in);
	if (incomplete == 0 && saved->incomplete > 0)
		return error_set(self->error, EINVAL,
				 "it holds a part of a record, and its In has another shape now");
	size_t records = howmany(size, saved->in->size);
	unsigned char *whole = memcpy(memory_alloc(records, saved->in->size), saved->past, size);
	saved->past = memory_resize(saved->past, records, in->size);
	layout_carry(saved->in, whole, in, saved->past, records);
	free(whole);
	layout_destroy(saved->in);
	saved->in = layout_copy(in);
	saved->incomplete = incomplete;
	return 0;
}

static bool needs_its_place(const struct restorer *self, const struct match *match)
{
	return match->saved->incomplete > 0 ||
	       checkpoint_counts_records(self->plan, match->group, match->index);
}

/* A group that does not regroup counts on never being inside one of its records. */
static bool suits_its_readers(const struct plan *plan, size_t stream, uint64_t position)
{
	for (const struct group *group = plan->groups; group < plan->groups + plan->group_count;
	     group++) {
		if (group->source == stream && !plan_regroups(plan, group) &&
		    checkpoint_place_of(plan, group, 0, position).incomplete > 0)
			return false;
	}
	return true;
}

static int refuse_middle(struct restorer *self)
{
	return error_set(self->error, EINVAL,
			 "it has stopped in the middle of what is now one record of another step");
}

static int claim_position(struct restorer *self, struct match *match)
{
	const struct step *first = match->group->steps[0];
	size_t source = match->group->source;
	unsigned __int128 position = match->saved->position;
	enum authority authority = match->index == 0 ? AUTHORITY_INDIFFERENT : AUTHORITY_NONE;
	if (needs_its_place(self, match))
		authority = match->index == 0 ? AUTHORITY_FIRST : AUTHORITY_FOLLOWER;
	if (authority <= self->claims[source].authority || !self->plan->streams[source].ordered)
		return 0;
	if (match->index > 0)
		position = position / first->each * first->stride;
	position = (position * first->in->size + match->saved->incomplete) /
		   self->plan->streams[source].size;
	position = MIN(position, TIMING_MAX_TIME);
	if (!suits_its_readers(self->plan, source, (uint64_t)position))
		return authority > AUTHORITY_INDIFFERENT ? refuse_middle(self) : 0;
	self->image->streams[source].position = (uint64_t)position;
	self->claims[source].authority = authority;
	self->claims[source].position_by = match->saved->name;
	return 0;
}

static int refuse_sharing(struct restorer *self, const char *other)
{
	return error_set(self->error, EINVAL,
			 "it now shares its input with step %s, which has had other records",
			 other);
}

static int check_position(struct restorer *self, struct match *match)
{
	size_t source = match->group->source;
	struct place place = checkpoint_place_of(self->plan, match->group, match->index,
						 self->image->streams[source].position);
	if (!needs_its_place(self, match) || (place.position == match->saved->position &&
					      place.incomplete == match->saved->incomplete))
		return 0;
	const char *other = self->claims[source].position_by;
	return other != NULL && other != match->saved->name ? refuse_sharing(self, other)
							    : refuse_middle(self);
}

static int place_past(struct restorer *self, struct match *match)
{
	size_t size = saved_step_past_size(match->saved);
	if (size == 0)
		return 0;
	struct stream_image *stream = &self->image->streams[match->group->source];
	struct claim *claim = &self->claims[match->group->source];
	if (stream->tail == NULL) {
		stream->tail_size =
			order_tail_size(self->plan, match->group->source, stream->position);
		stream->tail = memory_alloc(1, stream->tail_size);
	}
	REQUIRE(size <= stream->tail_size);
	unsigned char *end = stream->tail + stream->tail_size;
	size_t shared = MIN(size, claim->past_size);
	if (memcmp(end - shared, match->saved->past + size - shared, shared) != 0)
		return refuse_sharing(self, claim->past_by);
	memcpy(end - size, match->saved->past, size);
	claim->past_size = MAX(claim->past_size, size);
	claim->past_by = match->saved->name;
	return 0;
}

static int restore_store(struct restorer *self, struct match *match)
{
	return checkpoint_restore_store(match->saved, match->step,
					&self->image->stores[match->group - self->plan->groups],
					self->error);
}

static int restore_steps(struct restorer *self)
{
	/* Each is done for all the steps before the next. */
	static int (*const stages[])(struct restorer *, struct match *) = {
		find_match, restore_store, carry_past, claim_position, check_position, place_past};
	struct match matches[SETTINGS_MAX_STEPS];
	const size_t count = self->checkpoint->step_count;
	for (size_t stage = 0; stage < ARRAY_LENGTH(stages); stage++) {
		for (size_t i = 0; i < count; i++) {
			matches[i].saved = &self->checkpoint->steps[i];
			if (stages[stage](self, &matches[i]) == 0)
				continue;
			error_prefix(self->error, "step %s cannot carry over",
				     matches[i].saved->name);
			return -EINVAL;
		}
	}
	return 0;
}

int checkpoint_restore(struct checkpoint *checkpoint, const struct transform *transform,
		       struct image **image, struct error *error)
{
	struct restorer self = {checkpoint, &transform->plan, image_create(&transform->plan),
				.error = error};
	self.image->taken_at = checkpoint->taken_at;
	int rc = restore_steps(&self);
	if (rc == 0)
		*image = self.image;
	else
		image_destroy(self.image);
	return rc;
}
