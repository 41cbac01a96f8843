/* Counts the records that are missing by input.sequence. One thread at a time. */
#pragma once

#include "layout/layout.h"
#include "settings/settings.h"

struct sequence;

struct sequence_totals {
	uint64_t missing;      /* Numbers that have been given up on. */
	uint64_t out_of_order; /* Records that came after one with a later number. */
	uint64_t restarts;
};

/* Fails unless the setting is unset, or names an integer in the record. */
int sequence_check(const struct setting_text *field, const struct layout *record,
		   struct error *error);

/* After that check. NULL if the setting is unset, which the rest accept. */
struct sequence *sequence_create(const struct setting_text *field, const struct layout *record);
void sequence_destroy(struct sequence *sequence);

/* Each origin, a small number, has a counter of its own. */
void sequence_note(struct sequence *sequence, unsigned origin, const void *records, size_t count);

/* Its next number may be any. */
void sequence_forget(struct sequence *sequence, unsigned origin);

/* Gives up on the numbers that were already awaited at the last call; if final, on all. */
void sequence_review(struct sequence *sequence, bool final);

struct sequence_totals sequence_totals(const struct sequence *sequence);
