#include "engine/cpu/bounds.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/guard.h"
#include "base/memory.h"

#define MOST_RECORDS 1024
#define MOST_TIME NS_PER_S
/* On each side of an argument: memory that can be touched, or that faults. */
#define LEAST_MARGIN (16 * MIB)

enum role {
	ROLE_IN,
	ROLE_OUT,
	ROLE_PARAMS,
	ROLE_VALUE,
	ROLE_COUNT,
};

/* Pages for an argument, between two margins. */
struct arena {
	char *start;
	size_t size, room, margin;
};

struct trial {
	const struct transform *transform;
	const struct step *step;
	size_t past; /* Bytes of history, with which the arena for in starts. */
	struct arena arenas[ROLE_COUNT];
	char *places[ROLE_COUNT];
	uint8_t *keep;
	size_t position;
	const struct trial_entries *entries; /* Or NULL. */
	char *values;
	const char *value; /* As it is before the record. */
};

/* window is the history, and then the record. */
static enum guard_result run_at(struct trial *trial, const void *window, bool at_end)
{
	for (int role = 0; role < ROLE_COUNT; role++) {
		const struct arena *arena = &trial->arenas[role];
		trial->places[role] =
			arena->start + arena->margin + (at_end ? arena->room - arena->size : 0);
	}
	const struct transform *transform = trial->transform;
	memcpy(trial->places[ROLE_IN], window, trial->arenas[ROLE_IN].size);
	if (transform->params != NULL)
		memcpy(trial->places[ROLE_PARAMS], transform->params, transform->params_size);
	if (trial->value != NULL)
		memcpy(trial->places[ROLE_VALUE], trial->value, trial->arenas[ROLE_VALUE].size);
	struct trial_call call = {trial->step,
				  trial->places[ROLE_IN] + trial->past,
				  trial->position,
				  trial->places[ROLE_PARAMS],
				  trial->places[ROLE_VALUE],
				  trial->places[ROLE_OUT],
				  trial->keep};
	return guard_run(trial_call_run, &call);
}

static void set_margins(const struct arena *arena, int protection)
{
	mprotect(arena->start, arena->margin, protection);
	mprotect(arena->start + arena->margin + arena->room, arena->margin, protection);
}

static enum reach find_reach(struct trial *trial, const void *window)
{
	static const enum reach reaches[ROLE_COUNT][2] = {
		{REACH_BEFORE_IN, REACH_PAST_IN},
		{REACH_BEFORE_OUT, REACH_PAST_OUT},
		{REACH_BEFORE_PARAMS, REACH_PAST_PARAMS},
		{REACH_BEFORE_STATE, REACH_PAST_STATE},
	};
	bool gathers = keeping_has_windows(&trial->step->keeping);
	for (int role = 0; role < (trial->entries != NULL ? ROLE_COUNT : ROLE_VALUE); role++) {
		set_margins(&trial->arenas[role], PROT_NONE);
		bool before = run_at(trial, window, false) == GUARD_BAD_ACCESS;
		bool after = run_at(trial, window, true) == GUARD_BAD_ACCESS;
		set_margins(&trial->arenas[role], PROT_READ | PROT_WRITE);
		if (before || after)
			return reaches[role == ROLE_VALUE && gathers ? ROLE_OUT : role][!before];
	}
	return REACH_NONE;
}

static int open_arena(struct arena *arena, size_t size, struct error *error)
{
	size_t room = roundup(size, (size_t)sysconf(_SC_PAGESIZE));
	size_t margin = MAX(LEAST_MARGIN, 2 * room);
	char *start = mmap(NULL, room + 2 * margin, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (start == MAP_FAILED)
		return error_errno(error, "no memory to try the transform in");
	*arena = (struct arena){start, size, room, margin};
	return 0;
}

static bool extremes_reach(struct trial *trial, enum reach reach)
{
	static const int fills[] = {0x00, 0x7f, 0xff};
	const struct transform *transform = trial->transform;
	size_t size = trial->arenas[ROLE_IN].size;
	size_t inputs = howmany(size, transform->in_size);
	void *window = memory_alloc(inputs, transform->in_size);
	bool alike = true;
	for (size_t i = 0; alike && i < ARRAY_LENGTH(fills); i++) {
		memset(window, fills[i], size);
		if (trial->step->from.step == FROM_INPUT && transform->mend_input != NULL)
			transform->mend_input(window, inputs);
		alike = run_at(trial, window, false) == GUARD_OK &&
			find_reach(trial, window) == reach;
	}
	free(window);
	return alike;
}

static void try_records(struct trial *trial, const char *records, size_t count,
			struct bounds_verdict *verdict)
{
	const struct step *step = trial->step;
	uint64_t end = clock_now() + MOST_TIME;
	size_t alike = 0;
	for (size_t i = 0; i < MIN(count, MOST_RECORDS * step->stride) && clock_now() < end;
	     i += step->stride) {
		const char *window = records + i * step->in->size - trial->past;
		size_t entry =
			trial->entries != NULL ? trial->entries->of_record[i / step->stride] : 0;
		if (entry == TRIAL_NO_ENTRY)
			continue;
		size_t value_size = trial->arenas[ROLE_VALUE].size;
		char *value = trial->values != NULL ? trial->values + entry * value_size : NULL;
		trial->value = value;
		trial->position = i;
		if (run_at(trial, window, false) != GUARD_OK)
			continue;
		verdict->tried++;
		enum reach reach = find_reach(trial, window);
		if (value != NULL && reach == REACH_NONE)
			memcpy(value, trial->places[ROLE_VALUE], value_size);
		if (verdict->reach == REACH_NONE) {
			verdict->position = i;
			verdict->reach = reach;
		}
		alike += reach != REACH_NONE && reach == verdict->reach;
	}
	verdict->regardless =
		alike > 0 && alike == verdict->tried && extremes_reach(trial, verdict->reach);
}

int bounds_try(const struct transform *transform, const struct step *step, const void *records,
	       size_t count, const struct trial_entries *entries, struct bounds_verdict *verdict,
	       struct error *error)
{
	*verdict = (struct bounds_verdict){0};
	struct trial trial = {transform,
			      step,
			      step->history * step->in->size,
			      .keep = memory_alloc(step->each, 1),
			      .entries = entries,
			      .values = entries != NULL ? trial_entries_values(entries) : NULL};
	const size_t sizes[] = {trial.past + step->in->size, trial_out_size(step),
				transform->params_size, keeping_value_size(&step->keeping)};
	int rc = 0;
	for (int role = 0; role < ROLE_COUNT && rc == 0; role++)
		rc = open_arena(&trial.arenas[role], sizes[role], error);
	if (rc == 0)
		try_records(&trial, records, count, verdict);
	for (const struct arena *arena = trial.arenas; arena < trial.arenas + ROLE_COUNT; arena++)
		if (arena->start != NULL)
			munmap(arena->start, arena->room + 2 * arena->margin);
	free(trial.values);
	free(trial.keep);
	return rc;
}
