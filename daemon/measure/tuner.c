#include "measure/tuner.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

/* A change has to win by this much, twice, to count as more than noise. */
#define MARGIN 1.05
#define SMALL_MESSAGE_BYTES (16 * KIB)

enum applies {
	ALWAYS,
	ON_GPU,
	TO_SMALL_MESSAGES,
	TO_LARGE_MESSAGES
};

/* The likeliest gains come first, in case time runs out. */
static const struct {
	const char *change;
	enum applies applies;
} candidates[] = {
	{"input.queue=1000", TO_SMALL_MESSAGES}, {"engine.backend=cpu", ON_GPU},
	{"input.queue=4", TO_LARGE_MESSAGES},    {"engine.streams=4", ON_GPU},
	{"engine.batch_size=16MiB", ALWAYS},     {"engine.batch_size=1MiB", ALWAYS},
	{"engine.transfer=mapped", ON_GPU},      {"engine.transfer=copy", ON_GPU},
	{"engine.buffer=192MiB", ALWAYS},        {"engine.threads=2", ALWAYS},
	{"input.io_threads=2", ALWAYS},          {"input.pinned_buffer=256MiB", ON_GPU},
};

struct search {
	struct survey *survey;
	struct tuning *tuning;
	uint64_t deadline, longest_trial;
	bool on_gpu;
};

static bool is_worth_trying(const struct search *search, size_t index)
{
	const struct survey *survey = search->survey;
	bool small = survey->message_records * survey->workload.in_size <= SMALL_MESSAGE_BYTES;
	switch (candidates[index].applies) {
	case ON_GPU:
		return search->on_gpu;
	case TO_SMALL_MESSAGES:
		return small;
	case TO_LARGE_MESSAGES:
		return !small;
	default:
		return true;
	}
}

static int run_trial(struct search *search, const struct tuning *trial, const char *what,
		     double *rate, struct error *error)
{
	uint64_t start = clock_now();
	search->survey->progress(what);
	int rc = survey_trial(search->survey, trial->changes, rate, error);
	search->longest_trial = MAX(search->longest_trial, clock_now() - start);
	if (rc == 0)
		log_info("  %s records/s", text_count(*rate).text);
	return rc;
}

/* Replaces an earlier change of the same key. False if there is no room. */
static bool add_change(struct tuning *tuning, const char *change)
{
	size_t key = strcspn(change, "=") + 1;
	size_t index = 0;
	while (tuning->changes[index] != NULL && strncmp(tuning->changes[index], change, key) != 0)
		index++;
	if (index < TUNER_MAX_CHANGES)
		tuning->changes[index] = change;
	return index < TUNER_MAX_CHANGES;
}

/* A candidate that cannot run, for want of memory say, just loses. */
static void try_change(struct search *search, const char *change)
{
	struct tuning trial = *search->tuning;
	if (!add_change(&trial, change))
		return;
	double least = search->tuning->rate_after * MARGIN;
	double rates[2] = {0};
	struct error error;
	for (size_t i = 0; i < ARRAY_LENGTH(rates); i++) {
		if (run_trial(search, &trial, change, &rates[i], &error) != 0)
			log_warning("%s", error.text);
		if (rates[i] < least)
			return;
	}
	trial.rate_after = (rates[0] + rates[1]) / 2;
	*search->tuning = trial;
	search->on_gpu &= strcmp(change, "engine.backend=cpu") != 0;
}

static bool has_time_for(const struct search *search, unsigned trials)
{
	return clock_now() + trials * search->longest_trial <= search->deadline;
}

int tuner_search(struct survey *survey, uint64_t time_limit, struct tuning *tuning,
		 struct error *error)
{
	*tuning = (struct tuning){0};
	struct search search = {
		.survey = survey,
		.tuning = tuning,
		.deadline = clock_now() + time_limit,
		.on_gpu = engine_stats(runner_engine(survey->runner))->on_gpu,
	};
	for (int round = 0; round < 2 && (round == 0 || has_time_for(&search, 3)); round++) {
		double rate = 0;
		int rc = run_trial(&search, tuning, "the settings as they are", &rate, error);
		if (rc != 0)
			return rc;
		tuning->rate_before = tuning->rate_after = MAX(rate, tuning->rate_before);
	}
	for (size_t i = 0; i < ARRAY_LENGTH(candidates); i++) {
		if (!is_worth_trying(&search, i))
			continue;
		if (!has_time_for(&search, 2)) {
			tuning->untried++;
			continue;
		}
		tuning->tried++;
		try_change(&search, candidates[i].change);
	}
	return 0;
}
