/* checkpoint_decode. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "checkpoint/format.h"
#include "checkpoint/key.h"
#include "layout/json.h"

struct cursor {
	const unsigned char *at;
	size_t left;
};

static const unsigned char *advance(struct cursor *cursor, size_t size)
{
	cursor->left -= size;
	cursor->at += size;
	return cursor->at - size;
}

static bool is_within(json_int_t value, size_t least, size_t most)
{
	return value >= 0 && (size_t)value >= least && (size_t)value <= most;
}

/* count, if it is none of them. */
static size_t find_word(const char *const *words, size_t count, const char *word)
{
	size_t index = 0;
	while (index < count && (words[index] == NULL || strcmp(words[index], word) != 0))
		index++;
	return index;
}

static bool read_past(json_t *json, struct cursor *cursor, struct saved_step *step)
{
	json_int_t history = 0, incomplete = 0;
	json_t *in = NULL;
	if (json_unpack(json, "{sI sI so!}", "history", &history, "incomplete", &incomplete, "in",
			&in) != 0 ||
	    (step->in = layout_from_json(in)) == NULL || !is_within(history, 0, STEP_MAX_HISTORY) ||
	    !is_within(incomplete, history == 0, step->in->size - 1))
		return false;
	step->history = (size_t)history;
	step->incomplete = (size_t)incomplete;
	size_t size = saved_step_past_size(step);
	if (size > cursor->left)
		return false;
	step->past = memcpy(memory_resize(NULL, 1, size), advance(cursor, size), size);
	return true;
}

/* The engine's arithmetic relies on these two ranges. */
static bool is_pane(int64_t pane)
{
	return pane > -TIMING_MAX_TIME - TIMING_MAX_LENGTH &&
	       pane < TIMING_MAX_TIME + TIMING_MAX_LENGTH;
}

static bool is_stamp(const struct saved_time *time, int64_t stamp)
{
	if (stamp == NO_TIME)
		return true;
	if (time->is_float && time->slide == 0)
		return isfinite(timing_to_double(stamp));
	const struct timing timing = {.is_float = time->is_float, .slide = time->slide};
	return timing_stamp(&timing, time->is_float ? timing_flip(stamp) : stamp) == stamp;
}

static bool read_time(json_t *json, struct saved_step *step)
{
	struct saved_time *time = &step->time;
	const char *source = NULL, *field = NULL;
	int is_float = false;
	json_int_t slide = 0, slides = 0, latest = 0, last = 0, before_last = 0;
	json_int_t first_open = 0, next_window = 0;
	if (json_unpack(json, "{ss s?s sb sF sI sI sI sI sI sI sI!}", "source", &source, "field",
			&field, "float", &is_float, "unit", &time->unit, "slide", &slide, "slides",
			&slides, "latest", &latest, "last", &last, "before_last", &before_last,
			"first_open", &first_open, "next_window", &next_window) != 0)
		return false;
	size_t index = find_word(format_sources, ARRAY_LENGTH(format_sources), source);
	if (index == ARRAY_LENGTH(format_sources) || (field != NULL) != (index == TIME_FIELD))
		return false;
	*time = (struct saved_time){(enum time_source)index,
				    field != NULL ? memory_strdup(field) : NULL,
				    is_float,
				    time->unit,
				    slide,
				    (size_t)slides};
	step->store.timeline = (struct timeline){latest, last, before_last, first_open};
	step->store.next_window = next_window;
	return slide >= 0 && is_within(slides, 1, UINT32_MAX) && is_stamp(time, latest) &&
	       is_stamp(time, last) && is_stamp(time, before_last) &&
	       (first_open == INT64_MIN || is_pane(first_open)) &&
	       (next_window == INT64_MIN || is_pane(next_window));
}

static bool suits_step(const struct saved_step *step, int64_t time)
{
	if (step->time.source == TIME_NONE)
		return time == 0;
	return step->kind == KEEPS_STATE ? is_stamp(&step->time, time) : is_pane(time);
}

static bool is_after_the_last(const struct saved_step *step, const struct entries *entries,
			      size_t i)
{
	if (step->kind != KEEPS_STATE && entries_time(entries, i) != entries_time(entries, i - 1))
		return entries_time(entries, i) > entries_time(entries, i - 1);
	return entries_compare_keys(entries_label(entries, i), entries_label(entries, i - 1),
				    entries->label_words) > 0;
}

static bool read_entries(struct cursor *cursor, const struct saved_step *step,
			 const struct key_map *map, json_int_t count, struct entries *entries)
{
	if (!is_within(count, 0, cursor->left / format_entry_size(step)))
		return false;
	entries_reserve(entries, (size_t)count);
	for (size_t i = 0; i < (size_t)count; i++, entries->count++) {
		uint64_t *label = entries_label(entries, i);
		memcpy(label, advance(cursor, sizeof(*label)), sizeof(*label));
		key_to_label(map, advance(cursor, map->size), label);
		memcpy(entries_value(entries, i), advance(cursor, entries->value_size),
		       entries->value_size);
		if (!suits_step(step, entries_time(entries, i)) ||
		    (i > 0 && !is_after_the_last(step, entries, i)))
			return false;
	}
	return true;
}

static bool read_store(json_t *json, struct cursor *cursor, struct saved_step *step)
{
	const char *kind = NULL;
	json_int_t open = 0, closed = 0, cells = 0;
	json_t *time = NULL, *key = NULL, *cell = NULL;
	if (json_unpack(json, "{ss sI sI sI so s?o so!}", "kind", &kind, "open", &open, "closed",
			&closed, "cells", &cells, "time", &time, "key", &key, "cell", &cell) != 0)
		return false;
	size_t index = find_word(format_kinds, ARRAY_LENGTH(format_kinds), kind);
	struct key_map map;
	if (index == ARRAY_LENGTH(format_kinds) || !read_time(time, step) ||
	    (key != NULL && (step->key = layout_from_json(key)) == NULL) ||
	    !key_map_init(&map, step->key) || (step->cell = layout_from_json(cell)) == NULL ||
	    !is_within(cells, 1, GIB / step->cell->size) || (closed != 0 && step->time.slides == 1))
		return false;
	step->kind = (enum keeping_kind)index;
	step->cells = (size_t)cells;
	step->store.open = step->store.closed =
		(struct entries){map.label_words, .value_size = step->cells * step->cell->size};
	return read_entries(cursor, step, &map, closed, &step->store.closed) &&
	       read_entries(cursor, step, &map, open, &step->store.open);
}

static bool read_step(json_t *json, struct cursor *cursor, struct checkpoint *checkpoint)
{
	const char *name = NULL;
	json_int_t position = 0;
	json_t *past = NULL, *store = NULL;
	if (json_unpack(json, "{ss sI s?o s?o!}", "name", &name, "position", &position, "past",
			&past, "store", &store) != 0 ||
	    checkpoint->step_count == SETTINGS_MAX_STEPS || !text_is_identifier(name) ||
	    checkpoint_find(checkpoint, name) != NULL || !is_within(position, 0, TIMING_MAX_TIME))
		return false;
	struct saved_step *step = &checkpoint->steps[checkpoint->step_count++];
	*step = (struct saved_step){memory_strdup(name), .position = (uint64_t)position};
	return (past == NULL || read_past(past, cursor, step)) &&
	       (store == NULL || read_store(store, cursor, step));
}

static int read_body(struct cursor *cursor, size_t description_size, struct checkpoint *checkpoint,
		     struct error *error)
{
	json_t *description = NULL, *steps = NULL;
	if (description_size <= cursor->left)
		description = json_loadb((const char *)advance(cursor, description_size),
					 description_size, JSON_REJECT_DUPLICATES, NULL);
	int rc = 0;
	if (json_unpack(description, "{so!}", "steps", &steps) != 0 || !json_is_array(steps))
		rc = error_set(error, EINVAL, "it is corrupt: its description is not valid");
	for (size_t i = 0; rc == 0 && i < json_array_size(steps); i++) {
		if (!read_step(json_array_get(steps, i), cursor, checkpoint))
			rc = error_set(error, EINVAL, "it is corrupt: its step %zu is not valid",
				       i + 1);
	}
	json_decref(description);
	if (rc == 0 && cursor->left > 0)
		return error_set(error, EINVAL, "it is corrupt: %zu bytes belong to no step",
				 cursor->left);
	return rc;
}

static int read_header(const unsigned char *bytes, size_t size, struct format_header *header,
		       struct error *error)
{
	if (memcmp(bytes, FORMAT_MAGIC, MIN(size, sizeof(header->magic))) != 0)
		return error_set(error, EINVAL, "it is not a state file of structpipe");
	if (size < sizeof(*header) + FORMAT_CHECKSUM_SIZE)
		return error_set(error, EINVAL, "it is cut short, at %zu bytes", size);
	memcpy(header, bytes, sizeof(*header));
	if (header->version > FORMAT_VERSION)
		return error_set(error, EINVAL,
				 "it is of version %" PRIu32 ", from a newer structpipe; this one "
				 "reads up to version %d",
				 header->version, FORMAT_VERSION);
	if (size != header->size)
		return error_set(
			error, EINVAL, "it is %s: it has %zu bytes, and should have %" PRIu64,
			size < header->size ? "cut short" : "too long", size, header->size);
	unsigned char checksum[FORMAT_CHECKSUM_SIZE];
	format_checksum(bytes, size - sizeof(checksum), checksum);
	if (memcmp(checksum, bytes + size - sizeof(checksum), sizeof(checksum)) != 0)
		return error_set(error, EINVAL, "it is corrupt: its checksum does not match");
	return header->version > 0 ? 0
				   : error_set(error, EINVAL, "it is corrupt: it has no version");
}

int checkpoint_decode(const void *bytes, size_t size, struct checkpoint **checkpoint,
		      struct error *error)
{
	struct format_header header;
	int rc = read_header(bytes, size, &header, error);
	if (rc != 0)
		return rc;
	struct cursor cursor = {bytes, size - FORMAT_CHECKSUM_SIZE};
	advance(&cursor, sizeof(header));
	struct checkpoint *fresh = memory_alloc(1, sizeof(*fresh));
	fresh->taken_at = header.taken_at;
	rc = read_body(&cursor, header.description_size, fresh, error);
	if (rc == 0)
		*checkpoint = fresh;
	else
		checkpoint_destroy(fresh);
	return rc;
}
