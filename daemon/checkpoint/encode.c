/* checkpoint_encode. */
#include <stdlib.h>

#include "base/json.h"
#include "base/memory.h"
#include "checkpoint/format.h"
#include "checkpoint/key.h"
#include "layout/json.h"

static json_t *describe_past(const struct saved_step *step)
{
	if (step->in == NULL)
		return NULL;
	return json_pack("{sI sI so}", "history", (json_int_t)step->history, "incomplete",
			 (json_int_t)step->incomplete, "in", layout_to_json(step->in));
}

static json_t *describe_time(const struct saved_step *step)
{
	const struct saved_time *time = &step->time;
	const struct timeline *line = &step->store.timeline;
	return json_pack(
		"{ss so* sb sf sI sI sI sI sI sI sI}", "source", format_sources[time->source],
		"field", time->field != NULL ? json_text(time->field) : NULL, "float",
		time->is_float, "unit", time->unit, "slide", (json_int_t)time->slide, "slides",
		(json_int_t)time->slides, "latest", (json_int_t)line->latest, "last",
		(json_int_t)line->last, "before_last", (json_int_t)line->before_last, "first_open",
		(json_int_t)line->first_open, "next_window", (json_int_t)step->store.next_window);
}

static json_t *describe_store(const struct saved_step *step)
{
	if (step->kind == KEEPS_NOTHING)
		return NULL;
	return json_pack("{ss sI sI sI so so* so}", "kind", format_kinds[step->kind], "open",
			 (json_int_t)step->store.open.count, "closed",
			 (json_int_t)step->store.closed.count, "cells", (json_int_t)step->cells,
			 "time", describe_time(step), "key",
			 step->key != NULL ? layout_to_json(step->key) : NULL, "cell",
			 layout_to_json(step->cell));
}

static char *describe(const struct checkpoint *checkpoint)
{
	json_t *steps = json_array();
	for (size_t i = 0; i < checkpoint->step_count; i++) {
		const struct saved_step *step = &checkpoint->steps[i];
		json_array_append_new(steps, json_pack("{ss sI so* so*}", "name", step->name,
						       "position", (json_int_t)step->position,
						       "past", describe_past(step), "store",
						       describe_store(step)));
	}
	REQUIRE(json_array_size(steps) == checkpoint->step_count);
	json_t *description = json_pack("{so}", "steps", steps);
	char *text = json_dumps(description, JSON_COMPACT);
	REQUIRE(text != NULL);
	json_decref(description);
	return text;
}

static unsigned char *put_entries(unsigned char *at, const struct saved_step *step,
				  const struct entries *entries)
{
	struct key_map map;
	REQUIRE(key_map_init(&map, step->key));
	for (size_t i = 0; i < entries->count; i++) {
		const uint64_t *label = entries_label(entries, i);
		at = mempcpy(at, label, sizeof(*label));
		key_from_label(&map, label, at);
		at = mempcpy(at + map.size, entries_value(entries, i), entries->value_size);
	}
	return at;
}

/* So that the bytes do not depend on the back end. The closed entries are in order already. */
static void sort_entries(struct checkpoint *checkpoint)
{
	for (size_t i = 0; i < checkpoint->step_count; i++) {
		struct saved_step *step = &checkpoint->steps[i];
		(step->kind == KEEPS_STATE ? entries_sort_by_key : entries_sort)(&step->store.open);
	}
}

static unsigned char *put_step(unsigned char *at, const struct saved_step *step)
{
	if (step->past != NULL)
		at = mempcpy(at, step->past, saved_step_past_size(step));
	at = put_entries(at, step, &step->store.closed);
	return put_entries(at, step, &step->store.open);
}

static size_t size_of_step(const struct saved_step *step)
{
	return saved_step_past_size(step) +
	       (step->store.closed.count + step->store.open.count) * format_entry_size(step);
}

int checkpoint_encode(struct checkpoint *checkpoint, struct blob *bytes, struct error *error)
{
	sort_entries(checkpoint);
	char *description = describe(checkpoint);
	struct format_header header = {.version = FORMAT_VERSION,
				       .description_size = (uint32_t)strlen(description),
				       .taken_at = checkpoint->taken_at};
	memcpy(header.magic, FORMAT_MAGIC, sizeof(header.magic));
	header.size = sizeof(header) + header.description_size + FORMAT_CHECKSUM_SIZE;
	for (size_t i = 0; i < checkpoint->step_count; i++)
		header.size += size_of_step(&checkpoint->steps[i]);

	*bytes = (struct blob){malloc(header.size + 1), header.size};
	if (bytes->data == NULL) {
		free(description);
		return error_set(error, ENOMEM, "no memory for %s", text_size(header.size).text);
	}
	unsigned char *at = mempcpy(bytes->data, &header, sizeof(header));
	at = mempcpy(at, description, header.description_size);
	free(description);
	for (size_t i = 0; i < checkpoint->step_count; i++)
		at = put_step(at, &checkpoint->steps[i]);
	format_checksum(bytes->data, header.size - FORMAT_CHECKSUM_SIZE, at);
	bytes->data[header.size] = '\0';
	return 0;
}
