#include "compile/bounds.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/guard.h"

#define MOST_RECORDS 1024
#define MOST_TIME NS_PER_S
/* On each side of an argument: memory that can be touched, or that faults. */
#define LEAST_MARGIN (16 * MIB)

enum role {
	ROLE_IN,
	ROLE_OUT,
	ROLE_PARAMS,
	ROLE_COUNT,
};

/* Pages for an argument, between two margins. */
struct arena {
	char *start;
	size_t size, room, margin;
};

struct trial {
	const struct transform *transform;
	struct arena arenas[ROLE_COUNT];
	char *places[ROLE_COUNT];
};

static void run_record(void *argument)
{
	struct trial *trial = argument;
	uint8_t keep;
	trial->transform->steps[0].code->run(trial->places[ROLE_IN], trial->places[ROLE_OUT], &keep,
					     1, trial->places[ROLE_PARAMS], 0);
}

static enum guard_result run_at(struct trial *trial, const void *record, bool at_end)
{
	for (int role = 0; role < ROLE_COUNT; role++) {
		const struct arena *arena = &trial->arenas[role];
		trial->places[role] =
			arena->start + arena->margin + (at_end ? arena->room - arena->size : 0);
	}
	const struct transform *transform = trial->transform;
	memcpy(trial->places[ROLE_IN], record, transform->in_size);
	if (transform->mend_input != NULL)
		transform->mend_input(trial->places[ROLE_IN], 1);
	if (transform->params != NULL)
		memcpy(trial->places[ROLE_PARAMS], transform->params, transform->params_size);
	return guard_run(run_record, trial);
}

static void set_margins(const struct arena *arena, int protection)
{
	mprotect(arena->start, arena->margin, protection);
	mprotect(arena->start + arena->margin + arena->room, arena->margin, protection);
}

/* Where the transform reaches outside, or NULL. */
static const char *find_reach(struct trial *trial, const void *record)
{
	static const char *const places[ROLE_COUNT][2] = {
		{"before the start of *in", "past the end of *in"},
		{"before the start of *out", "past the end of *out"},
		{"before the start of its Params", "past the end of its Params"},
	};
	for (int role = 0; role < ROLE_COUNT; role++) {
		set_margins(&trial->arenas[role], PROT_NONE);
		bool before = run_at(trial, record, false) == GUARD_BAD_ACCESS;
		bool after = run_at(trial, record, true) == GUARD_BAD_ACCESS;
		set_margins(&trial->arenas[role], PROT_READ | PROT_WRITE);
		if (before || after)
			return places[role][!before];
	}
	return NULL;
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

static void try_records(struct trial *trial, const char *records, size_t count,
			struct bounds_verdict *verdict)
{
	uint64_t end = clock_now() + MOST_TIME;
	for (size_t i = 0; i < MIN(count, MOST_RECORDS) && clock_now() < end; i++) {
		const char *record = records + i * trial->transform->in_size;
		if (run_at(trial, record, false) != GUARD_OK)
			continue;
		verdict->tried++;
		const char *place = find_reach(trial, record);
		if (verdict->place == NULL) {
			verdict->first = i;
			verdict->place = place;
		}
		verdict->alike += place != NULL && place == verdict->place;
	}
}

int bounds_try(const struct transform *transform, const void *records, size_t count,
	       struct bounds_verdict *verdict, struct error *error)
{
	*verdict = (struct bounds_verdict){0};
	if (transform->has_steps)
		return 0;
	struct trial trial = {.transform = transform};
	const size_t sizes[] = {transform->in_size, transform->out_size, transform->params_size};
	int rc = 0;
	for (int role = 0; role < ROLE_COUNT && rc == 0; role++)
		rc = open_arena(&trial.arenas[role], sizes[role], error);
	if (rc == 0) {
		guard_thread_init(MOST_TIME);
		try_records(&trial, records, count, verdict);
		guard_thread_finish();
	}
	for (const struct arena *arena = trial.arenas; arena < trial.arenas + ROLE_COUNT; arena++)
		if (arena->start != NULL)
			munmap(arena->start, arena->room + 2 * arena->margin);
	return rc;
}
