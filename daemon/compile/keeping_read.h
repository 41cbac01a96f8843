/* Works out what a step keeps, from its settings and its signature. */
#pragma once

#include "compile/counts.h"

/* Also gives a histogram its Out. The step's counts have been read. */
int keeping_read(const struct step_reader *reader);
void keeping_finish(struct keeping *keeping);

/* The part that reads window, slide and the other lengths, once the time field is known. */
int keeping_read_timing(const struct step_reader *reader);

struct key_rule {
	const char *key;
	const struct setting_text *text;
	bool applies;
	const char *needs;
};

/* Refuses the first key that is set and does not apply. */
int keeping_check_rules(const struct step_reader *reader, const struct key_rule *rules,
			size_t count);
