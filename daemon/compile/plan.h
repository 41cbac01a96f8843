/* How a transform's steps run. Neighbouring steps are fused into groups, each of which is one
 * kernel, or one pass over a block. What lies between groups is a stream. */
#pragma once

#include "compile/step.h"

#define PLAN_MAX_GROUPS SETTINGS_MAX_STEPS
#define PLAN_MAX_STREAMS (1 + 2 * PLAN_MAX_GROUPS)
#define PLAN_MAX_TAPS SETTINGS_MAX_OUTPUTS
#define PLAN_INPUT 0 /* The first stream. */
#define PLAN_NONE SIZE_MAX

struct stream {
	const struct layout *layout;
	size_t size;     /* Of a record. */
	size_t producer; /* A group; PLAN_NONE for the input. */
	/* The input, or the results of the last window before it. A pass starts at a root. */
	size_t root;
	/* It comes of windows that close when they will, so a message puts no bound on it. */
	bool grows;
	size_t tap;                    /* Or PLAN_NONE, if no output takes it. */
	size_t ratio;                  /* Its records for each of the input's; 0 if that varies. */
	bool read_on_cpu, read_on_gpu; /* By a group, as far as the steps' own settings go. */
	/* Something depends on how many records came before, so batches take turns at it. */
	bool ordered;
	/* The most of its past that a group needs, for a history or an incomplete record: bytes,
	 * rounded up to TRANSFORM_MAX_ALIGN. */
	size_t tail_room;
};

/* It sees the bytes of its source as records of the first step's In. Only that step has an each, a
 * history or a stride. */
struct group {
	const struct step *steps[SETTINGS_MAX_STEPS];
	size_t step_count;
	char *name;         /* "unpack+crop". */
	size_t source, out; /* Streams. */
	size_t turned_down; /* The stream of the first step's "filtered", or PLAN_NONE. */
	size_t widest;      /* The largest Out of any of its steps, in bytes. */
	bool filters;       /* Or may drop records. */
};

struct plan {
	struct stream streams[PLAN_MAX_STREAMS];
	struct group groups[PLAN_MAX_GROUPS]; /* Each after the one that feeds it. */
	size_t taps[PLAN_MAX_TAPS];           /* Streams. */
	size_t stream_count, group_count, tap_count;
	size_t record_bytes; /* What a record of the input becomes in the widest stream. */
	bool keeps;          /* Some step has a state or windows. */
	uint64_t tick;       /* How often, in ns, some step must hear the time; or 0. */
	size_t gpu_groups;   /* Those that may run on a GPU. */
	/* One function, with a fixed number of results for each record, that needs no order. */
	bool is_simple;
	/* A step that needs something of earlier messages, and what that is; or NULL. */
	const struct step *remembering;
	const char *remembered;
};

/* Fails if the types of two steps do not fit. The steps outlive the plan; finish it on failure too.
 */
int plan_init(struct plan *plan, const struct step *steps, size_t step_count,
	      const struct transform_settings *settings, struct error *error);
void plan_finish(struct plan *plan);

/* The most records that a stream gains from so many consecutive ones of its root. */
size_t plan_most(const struct plan *plan, size_t stream, size_t records);

/* The same for the records on which a group is called. */
size_t plan_most_called(const struct plan *plan, const struct group *group, size_t records);

/* The same from a message of the input, unless the stream grows. */
size_t plan_most_of_message(const struct plan *plan, size_t stream, size_t records);

/* What a record of a root becomes in the widest place. */
size_t plan_record_bytes(const struct plan *plan, size_t root);

static inline size_t plan_root_of(const struct plan *plan, size_t group)
{
	return plan->streams[plan->groups[group].source].root;
}

/* Whether one of its records may take parts from several of the root's. */
static inline bool plan_regroups(const struct plan *plan, const struct group *group)
{
	const struct stream *source = &plan->streams[group->source];
	return MAX(source->ratio, 1) * source->size % group->steps[0]->in->size != 0;
}

/* Whether results depend on the cuts between messages, because a step has window = message. */
static inline bool plan_windows_messages(const struct plan *plan)
{
	for (size_t i = 0; i < plan->group_count; i++) {
		if (plan->groups[i].steps[0]->keeping.timing.source == TIME_MESSAGE)
			return true;
	}
	return false;
}

/* The array that a record consists of, or NULL: itself, or the one field of a struct. */
const struct layout *plan_sole_array(const struct layout *layout);
