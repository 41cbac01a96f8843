/* keeping_read_timing. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/text.h"
#include "compile/keeping_read.h"

#define MAX_SLIDES 4096
#define JUMP_FACTOR 1000
#define RECORDS "records"

/* A number, and the nanoseconds in its unit; 0 without one. */
struct length {
	long double number, unit;
};

static int parse_length(const char *text, struct length *length, struct error *error)
{
	static const struct {
		const char *name;
		long double ns;
	} units[] = {{"", 0},     {"ps", 1e-3L},  {"ns", 1},      {"us", 1e3L},   {"ms", 1e6L},
		     {"s", 1e9L}, {"min", 6e10L}, {"h", 3.6e12L}, {"d", 8.64e13L}};
	size_t digits = strspn(text, "0123456789.");
	char *number = memory_strdup(text);
	number[digits] = '\0';
	length->number = 1;
	int rc = digits > 0 ? number_parse(number, 0, &length->number) : 0;
	free(number);
	const char *unit = text + digits + strspn(text + digits, " \t");
	for (size_t i = 0; rc == 0 && i < ARRAY_LENGTH(units); i++) {
		length->unit = units[i].ns;
		if (strcasecmp(unit, units[i].name) == 0)
			return 0;
	}
	return error_set(error, EINVAL,
			 "expected a length such as 100ms (ns, us, ms, s, min, h or d)");
}

static bool counts_records(const char *text)
{
	const char *word = strrchr(text, ' ');
	return word != NULL &&
	       (strcasecmp(word + 1, RECORDS) == 0 || strcasecmp(word + 1, "record") == 0);
}

static int parse_records(const struct step_reader *reader, const char *text, long double *value)
{
	char *count = memory_strdup(text);
	if (counts_records(text))
		*strrchr(count, ' ') = '\0';
	size_t records = 0;
	int rc = counts_parse(reader, text_trim(count), (struct value_range){1, TIMING_MAX_LENGTH},
			      &records);
	free(count);
	*value = records;
	return rc;
}

/* unit is the nanoseconds in one of the step's units, or 0 if that is not known. */
static int parse_in_units(const struct step_reader *reader, const char *text, long double unit,
			  long double *value)
{
	const struct timing *timing = &reader->step->keeping.timing;
	struct error *error = reader->error;
	struct length length;
	if (timing->source == TIME_RECORDS)
		return parse_records(reader, text, value);
	if (parse_length(text, &length, error) != 0) {
		if (text == reader->settings->window.value)
			error_append(error, ", or '1000 " RECORDS "', message or all");
		return -EINVAL;
	}
	if (length.unit > 0 && unit == 0)
		return error_set(error, EINVAL,
				 "say what %s counts, as in time_unit = ns, or give the length in "
				 "its own units",
				 reader->step->keeping.time.path);
	if (length.unit == 0 && timing->source == TIME_CLOCK)
		return error_set(error, EINVAL,
				 "write '%s " RECORDS "', or give it a unit such as s, or name a "
				 "field with time = FIELD",
				 text);
	*value = length.unit > 0 ? length.number * length.unit / unit : length.number;
	if (timing->is_float)
		return 0;
	if (*value > TIMING_MAX_LENGTH || fabsl(*value - roundl(*value)) > 1e-15L * *value)
		return error_set(
			error, EINVAL,
			"that is %.10Lg of the time's units, which count in whole numbers up "
			"to 2^61",
			*value);
	*value = roundl(*value);
	return 0;
}

/* Leaves *value alone if the key is not set. */
static int read_length(const struct step_reader *reader, const char *key,
		       const struct setting_text *text, long double unit, long double *value)
{
	if (text->value == NULL)
		return 0;
	int rc = parse_in_units(reader, text->value, unit, value);
	if (rc == 0 && *value == 0 && strcmp(key, "lateness") != 0)
		rc = error_set(reader->error, EINVAL, "it must be more than 0");
	return rc == 0 ? 0 : counts_blame(reader, key, text);
}

static enum time_source source_of(const struct step_settings *settings)
{
	const char *window = settings->window.value;
	if (window != NULL && strcasecmp(window, "all") == 0)
		return TIME_NONE;
	if (window != NULL && strcasecmp(window, "message") == 0)
		return TIME_MESSAGE;
	if (window != NULL && counts_records(window))
		return TIME_RECORDS;
	if (settings->time.value != NULL)
		return TIME_FIELD;
	return window != NULL ? TIME_CLOCK : TIME_NONE;
}

static int check_applies(const struct step_reader *reader)
{
	const struct step_settings *set = reader->settings;
	enum time_source source = reader->step->keeping.timing.source;
	bool by_field = source == TIME_FIELD;
	bool has_length =
		set->window.value != NULL && source != TIME_NONE && source != TIME_MESSAGE;
	const struct key_rule rules[] = {
		{"time", &set->time, by_field && (has_length || set->expire.value != NULL),
		 "expire, or a window of a length in time"},
		{"time_unit", &set->time_unit, by_field, "time = FIELD"},
		{"max_jump", &set->max_jump, by_field, "time = FIELD"},
		{"expire", &set->expire, by_field && !has_length && set->key.value != NULL,
		 "a key and time = FIELD, and no window"},
		{"lateness", &set->lateness, by_field && has_length, "a window with time = FIELD"},
		{"slide", &set->slide, has_length, "a window with a length"},
		{"idle", &set->idle, has_length && source != TIME_CLOCK,
		 "a window of records, or one with time = FIELD"},
	};
	return keeping_check_rules(reader, rules, ARRAY_LENGTH(rules));
}

static int read_unit(const struct step_reader *reader, long double *unit)
{
	const struct setting_text *text = &reader->settings->time_unit;
	struct length length = {1, reader->step->keeping.timing.source == TIME_CLOCK};
	int rc = text->value != NULL ? parse_length(text->value, &length, reader->error) : 0;
	*unit = length.number * length.unit;
	if (rc == 0 && text->value != NULL && *unit == 0)
		rc = error_set(reader->error, EINVAL,
			       "expected ns, us, ms, s, or a length such as 25ns");
	return rc == 0 ? 0 : counts_blame(reader, "time_unit", text);
}

static int count_slides(const struct step_reader *reader, long double window, long double slide)
{
	struct keeping *keeping = &reader->step->keeping;
	long double slides = roundl(window / slide);
	keeping->slides = (size_t)fminl(slides, MAX_SLIDES);
	if (fabsl(slides * slide - window) > (keeping->timing.is_float ? 1e-15L * window : 0))
		error_format(reader->error, "it must divide the window, %s",
			     reader->settings->window.value);
	else if (slides > MAX_SLIDES)
		error_format(reader->error, "that makes %.0Lf to a window, and the limit is %d",
			     slides, MAX_SLIDES);
	else if (slides > 1 && keeping->kind == KEEPS_WINDOWS && keeping->merge == NULL)
		error_format(reader->error,
			     "a window is its slides merged, so it needs merge = FUNCTION");
	else
		return 0;
	return counts_blame(reader, "slide", &reader->settings->slide);
}

static int64_t stamp_of(const struct timing *timing, long double length)
{
	return timing->is_float ? timing_from_double((double)length)
				: (int64_t)fminl(length, TIMING_MAX_LENGTH);
}

int keeping_read_timing(const struct step_reader *reader)
{
	const struct step_settings *set = reader->settings;
	struct keeping *keeping = &reader->step->keeping;
	struct timing *timing = &keeping->timing;
	timing->source = source_of(set);
	timing->is_float =
		timing->source == TIME_FIELD && keeping->time.place.type->kind == LAYOUT_FLOAT;
	keeping->slides = 1;
	long double unit = 0, window = 0, lateness = 0, expire = 0;
	int rc = check_applies(reader);
	if (rc != 0 || timing->source == TIME_NONE || timing->source == TIME_MESSAGE)
		return rc;
	if (read_unit(reader, &unit) != 0 ||
	    read_length(reader, "window", &set->window, unit, &window) != 0 ||
	    read_length(reader, "lateness", &set->lateness, unit, &lateness) != 0 ||
	    read_length(reader, "expire", &set->expire, unit, &expire) != 0)
		return -EINVAL;
	long double slide = window;
	long double max_jump = JUMP_FACTOR * (window + lateness + expire);
	if (read_length(reader, "slide", &set->slide, unit, &slide) != 0 ||
	    read_length(reader, "max_jump", &set->max_jump, unit, &max_jump) != 0 ||
	    (window > 0 && count_slides(reader, window, slide) != 0))
		return -EINVAL;
	if (timing->is_float && lateness > TIMING_MAX_FLOAT_PANES * slide) {
		error_format(reader->error, "the limit is 2^52 slides");
		return counts_blame(reader, "lateness", &set->lateness);
	}
	keeping->unit = (double)unit;
	timing->slide = stamp_of(timing, slide);
	timing->lateness = stamp_of(timing, lateness);
	timing->expire = stamp_of(timing, expire);
	timing->max_jump = stamp_of(timing, max_jump);
	const struct value_range range = {NS_PER_MS, 86400 * NS_PER_S};
	if (set->idle.value != NULL &&
	    value_parse_duration(set->idle.value, range, &keeping->idle, reader->error) != 0)
		return counts_blame(reader, "idle", &set->idle);
	return 0;
}
