#include "compile/counts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

int counts_parse(const struct step_reader *reader, const char *text, struct value_range range,
		 size_t *count)
{
	if (!text_is_identifier(text)) {
		if (value_parse_count(text, range, count, reader->error) == 0)
			return 0;
		return error_set(
			reader->error, EINVAL,
			"expected a whole number from %zu to %zu, or the name of one enumerator",
			range.min, range.max);
	}
	layout_number value = 0;
	if (!debug_info_find_enumerator(reader->info, text, &value))
		return error_set(
			reader->error, EINVAL,
			"expected a number, or an enumerator of %s; a macro will not do, so "
			"write enum { %s = ... };",
			reader->transform->name, text);
	if (value < range.min || value > range.max)
		return error_set(reader->error, EINVAL, "it is %.0Lf, and must be from %zu to %zu",
				 value, range.min, range.max);
	*count = (size_t)value;
	return 0;
}

int counts_parse_shape(const struct step_reader *reader, const char *text, struct value_range range,
		       size_t *counts, int most)
{
	char *copy = memory_strdup(text);
	size_t product = 1;
	int rank = 0;
	int rc = 0;
	for (char *rest = copy; rc == 0 && rest != NULL; rank++) {
		if (rank == most)
			rc = error_set(reader->error, EINVAL, "expected at most %d counts", most);
		else
			rc = counts_parse(reader, text_trim(strsep(&rest, ",")), range,
					  &counts[rank]);
		if (rc == 0 && (product *= counts[rank]) > range.max)
			rc = error_set(reader->error, EINVAL, "the limit is %zu values", range.max);
	}
	free(copy);
	return rc != 0 ? rc : rank;
}

int counts_blame(const struct step_reader *reader, const char *key, const struct setting_text *text)
{
	error_prefix(reader->error, "%s: bad value '%s' for step.%s.%s", text->origin,
		     text_escape(text->value, strlen(text->value)).text, reader->step->name, key);
	return -EINVAL;
}
