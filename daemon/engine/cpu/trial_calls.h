/* Calls of one step on a sample, a record at a time and with no engine. */
#pragma once

#include "compile/step.h"

struct trial_call {
	const struct step *step;
	const void *in;
	uint64_t position;
	const void *params;
	void *value; /* What the step keeps for the record. */
	void *out;   /* Of trial_out_size: its results, or a histogram's marks. */
	uint8_t *keep;
};

size_t trial_out_size(const struct step *step);

/* Of a struct trial_call. This is user code: run it under a guard. Not for an fft. */
void trial_call_run(void *argument);

#define TRIAL_NO_ENTRY UINT32_MAX

/* Which of the records that get a call share a value, by their key and their pane. The sample is
 * one message, and none of it is late. */
struct trial_entries {
	size_t records; /* From the start of the sample: as many as memory allows. */
	size_t count, value_size;
	uint32_t *of_record; /* For each stride. None for a time that has no window. */
};

/* For a step that keeps something. */
void trial_entries_init(struct trial_entries *entries, const struct step *step, const void *records,
			size_t count);
void trial_entries_finish(struct trial_entries *entries);

/* A zeroed value for each entry, which the caller frees. */
char *trial_entries_values(const struct trial_entries *entries);
