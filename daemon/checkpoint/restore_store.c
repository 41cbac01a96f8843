/* checkpoint_restore_store. */
#include <stdlib.h>

#include "base/writer.h"
#include "checkpoint/key.h"
#include "checkpoint/steps.h"
#include "layout/carry.h"

/* "symbol (char[8]), venue (uint16_t)". */
static char *spell_key(const struct layout *key)
{
	struct writer text;
	fputs(key == NULL ? "none" : "", writer_open(&text));
	for (size_t i = 0; key != NULL && i < key->field_count; i++) {
		char *type = layout_spell(key->fields[i].type);
		fprintf(text.out, "%s%s (%s)", i > 0 ? ", " : "", key->fields[i].name, type);
		free(type);
	}
	return writer_close(&text);
}

static int check_key(const struct saved_step *saved, const struct keeping *keeping,
		     struct error *error)
{
	struct layout *key = key_layout_create(keeping);
	bool same = key == NULL || saved->key == NULL
			    ? key == saved->key
			    : layout_check_same(saved->key, key, "key", error) == 0;
	if (!same) {
		char *was = spell_key(saved->key), *is = spell_key(key);
		error_format(error, "its key was %s, and is now %s", was, is);
		free(is);
		free(was);
	}
	layout_destroy(key);
	return same ? 0 : -EINVAL;
}

static double length_of(const struct saved_time *time, size_t slides)
{
	return (double)slides *
	       (time->is_float ? timing_to_double(time->slide) : (double)time->slide);
}

static struct short_text spell_source(const struct saved_time *time)
{
	static const char *const sources[] = {[TIME_NONE] = "the end of the input",
					      [TIME_RECORDS] = "a count of records",
					      [TIME_CLOCK] = "the clock"};
	struct short_text text;
	if (time->source == TIME_FIELD)
		snprintf(text.text, sizeof(text.text), "the %s field %.100s",
			 time->is_float ? "float" : "integer",
			 text_escape(time->field, strlen(time->field)).text);
	else
		snprintf(text.text, sizeof(text.text), "%s", sources[time->source]);
	return text;
}

static struct short_text spell_unit(const struct saved_time *time)
{
	struct short_text text = {"not set"};
	if (time->unit != 0)
		snprintf(text.text, sizeof(text.text), "%.15gns", time->unit);
	return text;
}

static int check_time(const struct saved_time *was, const struct saved_time *is,
		      struct error *error)
{
	if (was->source != is->source || was->is_float != is->is_float ||
	    (was->field != NULL && strcmp(was->field, is->field) != 0))
		return error_set(error, EINVAL, "it went by %s, and now goes by %s",
				 spell_source(was).text, spell_source(is).text);
	if (was->unit != is->unit)
		return error_set(error, EINVAL, "its time_unit was %s, and is now %s",
				 spell_unit(was).text, spell_unit(is).text);
	if (was->slide != is->slide || was->slides != is->slides)
		return error_set(
			error, EINVAL,
			"its window was %.15g with a slide of %.15g, and is now %.15g with "
			"a slide of %.15g, in the units of its time",
			length_of(was, was->slides), length_of(was, 1), length_of(is, is->slides),
			length_of(is, 1));
	return 0;
}

/* Of any one pane. Decoded entries are in order. */
static size_t count_keys(const struct saved_step *saved)
{
	const struct entries *open = &saved->store.open;
	size_t most = 0;
	for (size_t i = 0, first = 0; i < open->count; i++) {
		if (saved->kind != KEEPS_STATE &&
		    entries_time(open, i) != entries_time(open, first))
			first = i;
		most = MAX(most, i + 1 - first);
	}
	return most;
}

static const struct layout *cell_of(const struct step *step)
{
	return step->keeping.state != NULL ? step->keeping.state : step->out;
}

/* A state has a time only for expire, which may come and go. */
static bool gains_or_loses_expire(const struct saved_step *saved, const struct keeping *keeping)
{
	return saved->kind == KEEPS_STATE &&
	       (saved->time.source == TIME_NONE) != (keeping->timing.source == TIME_NONE);
}

static int check_store(const struct saved_step *saved, const struct step *step, struct error *error)
{
	static const char *const kinds[] = {[KEEPS_NOTHING] = "nothing between messages",
					    [KEEPS_STATE] = "a state",
					    [KEEPS_WINDOWS] = "windows",
					    [KEEPS_BINS] = "bins"};
	const struct keeping *keeping = &step->keeping;
	if (saved->kind != lasting_kind(step))
		return error_set(error, EINVAL, "it kept %s, and now keeps %s", kinds[saved->kind],
				 kinds[lasting_kind(step)]);
	struct saved_time time = time_of(keeping);
	if (check_key(saved, keeping, error) != 0 ||
	    (!gains_or_loses_expire(saved, keeping) && check_time(&saved->time, &time, error) != 0))
		return -EINVAL;
	if (saved->cells != keeping->cells)
		return error_set(error, EINVAL, "its each was %zu, and is now %zu", saved->cells,
				 keeping->cells);
	if (count_keys(saved) > keeping->max_keys)
		return error_set(error, EINVAL, "it has %zu keys, and max_keys is now %zu",
				 count_keys(saved), keeping->max_keys);
	/* With more bins, an index would mean something else. */
	if (saved->kind == KEEPS_BINS)
		return layout_check_same(saved->cell, step->out, "out", error);
	return layout_check_carry(saved->cell, cell_of(step),
				  saved->kind == KEEPS_STATE ? "state" : "out", error);
}

static struct entries move_entries(const struct saved_step *saved, const struct step *step,
				   struct entries *from)
{
	struct error ignored;
	if (layout_check_same(saved->cell, cell_of(step), "", &ignored) != 0)
		entries_carry(from, saved->cell, cell_of(step));
	struct entries moved = *from;
	*from = (struct entries){0};
	return moved;
}

int checkpoint_restore_store(struct saved_step *saved, const struct step *step,
			     struct store_image *store, struct error *error)
{
	int rc = saved->kind != KEEPS_NOTHING ? check_store(saved, step, error) : 0;
	if (rc != 0 || saved->kind == KEEPS_NOTHING)
		return rc;
	store->open = move_entries(saved, step, &saved->store.open);
	store->closed = move_entries(saved, step, &saved->store.closed);
	store->next_window = saved->store.next_window;
	if (!gains_or_loses_expire(saved, &step->keeping)) {
		store->timeline = saved->store.timeline;
		return 0;
	}
	for (size_t i = 0; i < store->open.count; i++)
		*entries_label(&store->open, i) =
			step->keeping.timing.source == TIME_FIELD ? (uint64_t)NO_TIME : 0;
	return 0;
}
