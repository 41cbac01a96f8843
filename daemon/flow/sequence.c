#include "flow/sequence.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "layout/place.h"

#define WINDOW 1024 /* How far behind the highest a number is still awaited. */
#define USUAL_DISORDER 16
#define LONGEST_GAP (UINT64_C(1) << 28)

enum mark {
	SEEN,
	AWAITED,
	OVERDUE, /* Awaited since before the last review. */
	GIVEN_UP,
};

struct counter {
	bool started;
	uint64_t highest;
	/* The highest before it seemed to restart, in case that was a stray or a repeated record.
	 */
	bool has_former;
	uint64_t former;
	bool has_restarted;    /* Since the last review. */
	uint64_t reviewed;     /* The highest, then. */
	uint8_t marks[WINDOW]; /* By number, modulo the window. */
};

struct sequence {
	struct layout_field field;
	size_t record_size;
	uint64_t mask, window;
	struct counter *counters;
	size_t count;
	struct sequence_totals totals;
	uint64_t missing_logged;
	struct log_limit gap_log, restart_log;
};

static int find_field(const struct setting_text *setting, const struct layout *record,
		      struct layout_field *field, struct error *error)
{
	int rc = layout_find_place(record, "the input record", setting->value, field, error);
	if (rc == 0 && field->type->kind != LAYOUT_SIGNED && field->type->kind != LAYOUT_UNSIGNED)
		rc = error_set(error, EINVAL, "%s is not an integer", setting->value);
	if (rc == 0 && field->bit_width == 1)
		rc = error_set(error, EINVAL, "one bit is too few to tell a gap by");
	if (rc != 0)
		error_prefix(error, "%s: input.sequence", setting->origin);
	return rc;
}

int sequence_check(const struct setting_text *field, const struct layout *record,
		   struct error *error)
{
	return field->value != NULL ? find_field(field, record, &(struct layout_field){0}, error)
				    : 0;
}

struct sequence *sequence_create(const struct setting_text *field, const struct layout *record)
{
	if (field->value == NULL)
		return NULL;
	struct sequence *self = memory_alloc(1, sizeof(*self));
	struct error error;
	REQUIRE(find_field(field, record, &self->field, &error) == 0);
	self->field.type = layout_copy(self->field.type);
	self->record_size = record->size;
	size_t bits =
		self->field.bit_width > 0 ? self->field.bit_width : 8 * self->field.type->size;
	self->mask = UINT64_MAX >> (64 - bits);
	self->window = MIN(WINDOW, self->mask / 4 + 1);
	return self;
}

void sequence_destroy(struct sequence *sequence)
{
	if (sequence == NULL)
		return;
	layout_destroy(sequence->field.type);
	free(sequence->counters);
	free(sequence);
}

static uint64_t read_number(const struct sequence *self, const uint8_t *record)
{
	const struct layout_field *field = &self->field;
	if (field->bit_width > 0) {
		layout_number value = layout_read(field, record);
		return (value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value) & self->mask;
	}
	uint64_t bytes = 0;
	memcpy(&bytes, record + field->offset, field->type->size);
	return field->type->is_big_endian ? be64toh(bytes) >> (64 - 8 * field->type->size)
					  : le64toh(bytes);
}

static uint8_t *mark_of(const struct sequence *self, struct counter *counter, uint64_t number)
{
	return &counter->marks[number & (self->window - 1)];
}

static void replace_mark(struct sequence *self, uint8_t *mark, enum mark next)
{
	self->totals.missing += *mark == AWAITED || *mark == OVERDUE;
	*mark = next;
}

static void advance(struct sequence *self, struct counter *counter, uint64_t ahead)
{
	uint64_t marked = MIN(ahead, self->window);
	self->totals.missing += ahead - marked;
	counter->highest = (counter->highest + ahead) & self->mask;
	for (uint64_t behind = 0; behind < marked; behind++)
		replace_mark(self, mark_of(self, counter, counter->highest - behind),
			     behind == 0 ? SEEN : AWAITED);
}

static void start_at(struct sequence *self, struct counter *counter, uint64_t number)
{
	for (size_t i = 0; i < self->window; i++)
		replace_mark(self, &counter->marks[i], GIVEN_UP);
	*mark_of(self, counter, number) = SEEN;
	counter->highest = number;
	counter->started = true;
}

static void restart(struct sequence *self, struct counter *counter, uint64_t number)
{
	if (!counter->has_former || !counter->has_restarted) {
		self->totals.restarts++;
		log_limited(&self->restart_log,
			    "input.sequence went from %" PRIu64 " to %" PRIu64
			    ", which is taken for a restart",
			    counter->highest, number);
		counter->former = counter->highest;
	}
	counter->has_former = counter->has_restarted = true;
	start_at(self, counter, number);
}

static void note_jump(struct sequence *self, struct counter *counter, uint64_t number)
{
	uint64_t ahead = (number - counter->highest) & self->mask;
	uint64_t behind = (counter->highest - number) & self->mask;
	uint64_t past_former = (number - counter->former) & self->mask;
	uint8_t *mark = mark_of(self, counter, number);
	bool starts_anew = number <= 1 && *mark == GIVEN_UP && behind > USUAL_DISORDER;
	if (counter->has_former && past_former < MIN(ahead, self->window)) {
		counter->has_former = false;
		start_at(self, counter, counter->former);
		advance(self, counter, past_former);
	} else if (behind < self->window && *mark != SEEN && !starts_anew) {
		self->totals.out_of_order++;
		*mark = SEEN;
	} else if (ahead > MIN(self->mask / 2, LONGEST_GAP) ||
		   (number <= 1 && ahead > self->window)) {
		restart(self, counter, number);
	} else {
		advance(self, counter, ahead);
	}
}

void sequence_note(struct sequence *sequence, unsigned origin, const void *records, size_t count)
{
	if (sequence == NULL)
		return;
	if (origin >= sequence->count)
		sequence->counters =
			memory_resize(sequence->counters, origin + 1, sizeof(struct counter));
	while (origin >= sequence->count)
		sequence->counters[sequence->count++] = (struct counter){0};
	struct counter *counter = &sequence->counters[origin];
	for (size_t i = 0; i < count; i++) {
		uint64_t number =
			read_number(sequence, (const uint8_t *)records + i * sequence->record_size);
		uint64_t ahead = (number - counter->highest) & sequence->mask;
		if (!counter->started)
			start_at(sequence, counter, number);
		else if (ahead <= 1)
			advance(sequence, counter, ahead);
		else
			note_jump(sequence, counter, number);
	}
}

void sequence_forget(struct sequence *sequence, unsigned origin)
{
	if (sequence != NULL && origin < sequence->count)
		sequence->counters[origin] = (struct counter){0};
}

void sequence_review(struct sequence *sequence, bool final)
{
	if (sequence == NULL)
		return;
	for (size_t i = 0; i < sequence->count; i++) {
		struct counter *counter = &sequence->counters[i];
		/* A restart is believed once the new numbers have gone on past a review. */
		counter->has_former &=
			counter->has_restarted || counter->highest == counter->reviewed;
		counter->has_restarted = false;
		counter->reviewed = counter->highest;
		for (uint8_t *mark = counter->marks; mark < counter->marks + WINDOW; mark++) {
			if (*mark == OVERDUE || (*mark == AWAITED && final))
				replace_mark(sequence, mark, GIVEN_UP);
			else if (*mark == AWAITED)
				*mark = OVERDUE;
		}
	}
	uint64_t missing = sequence->totals.missing - sequence->missing_logged;
	sequence->missing_logged = sequence->totals.missing;
	if (missing > 0)
		log_limited(&sequence->gap_log, "%" PRIu64 " records are missing by input.sequence",
			    missing);
}

struct sequence_totals sequence_totals(const struct sequence *sequence)
{
	return sequence != NULL ? sequence->totals : (struct sequence_totals){0};
}
