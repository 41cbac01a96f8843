/* The numbers in a step's settings, which only the transform can judge. */
#pragma once

#include "compile/debug_info.h"
#include "compile/transform.h"
#include "settings/settings_value.h"

struct step_reader {
	struct transform *transform;
	struct step *step;
	const struct step_settings *settings;
	struct debug_info *info;
	struct error *error;
};

/* A number, or the name of an enumerator. */
int counts_parse(const struct step_reader *reader, const char *text, struct value_range range,
		 size_t *count);

/* Up to most of them, between commas, whose product is in the range too. Returns how many. */
int counts_parse_shape(const struct step_reader *reader, const char *text, struct value_range range,
		       size_t *counts, int most);

/* Puts the place, the value and the key before the error, and returns -EINVAL. */
int counts_blame(const struct step_reader *reader, const char *key,
		 const struct setting_text *text);
