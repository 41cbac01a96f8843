#include "cli/invent.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "compile/transform.h"
#include "io/file/leaves.h"
#include "io/file/recorder.h"
#include "layout/place.h"
#include "layout/record.h"

#define RECORDS_IN_A_WINDOW 100
#define MOST_LEAVES 4096
#define USUAL_COUNT 1000
#define USUAL_BYTES (4 * MIB) /* Unless one record is more. */

struct invention {
	const struct transform *transform;
	const char *sequence; /* input.sequence, or NULL. */
	uint64_t seed, position;
};

static void write_words(const struct layout *layout, unsigned char *records, size_t count)
{
	static const char *const words[] = {"ash", "birch", "cedar", "elm",
					    "fir", "larch", "oak",   "yew"};
	struct leaves leaves = {0};
	struct error ignored;
	if (leaves_count(layout) <= MOST_LEAVES)
		leaves_init(&leaves, layout, NULL, &ignored);
	for (const struct leaf *leaf = leaves.items; leaf < leaves.items + leaves.count; leaf++) {
		for (size_t i = 0; leaf_is_text(leaf) && i < count; i++) {
			char *text = (char *)records + i * layout->size + leaf->place.offset;
			strncpy(text, words[(unsigned char)*text % ARRAY_LENGTH(words)],
				leaf->place.type->size);
		}
	}
	leaves_finish(&leaves);
}

/* An integer wraps. */
static void write_rising(const struct invention *invention, const struct layout_field *place,
			 layout_number pitch, unsigned char *records, size_t count)
{
	layout_number least, greatest;
	layout_range(place, &least, &greatest);
	for (size_t i = 0; i < count; i++) {
		layout_number value = pitch * (layout_number)(invention->position + i);
		if (place->type->kind != LAYOUT_FLOAT)
			value = fmodl(floorl(value), greatest + 1);
		layout_write(place, records + i * invention->transform->in_size, value);
	}
}

static void invent_records(struct invention *invention, void *records, size_t count)
{
	const struct transform *transform = invention->transform;
	layout_fill_random(transform->in_layout, records, count, &invention->seed);
	write_words(transform->in_layout, records, count);
	struct layout_field place;
	struct error ignored;
	for (const struct step *step = transform->steps;
	     step < transform->steps + transform->step_count; step++) {
		const struct timing *timing = &step->keeping.timing;
		if (timing->source != TIME_FIELD ||
		    layout_find_place(transform->in_layout, "", step->keeping.time.path, &place,
				      &ignored) != 0 ||
		    !layout_is_scalar(place.type))
			continue;
		layout_number pitch = timing->slide != 0 ? timing_value(timing, timing->slide)
							 : timing_value(timing, timing->expire) /
								   RECORDS_IN_A_WINDOW;
		write_rising(invention, &place, pitch / RECORDS_IN_A_WINDOW, records, count);
	}
	if (invention->sequence != NULL &&
	    layout_find_place(transform->in_layout, "", invention->sequence, &place, &ignored) ==
		    0 &&
	    layout_is_scalar(place.type))
		write_rising(invention, &place, 1, records, count);
	invention->position += count;
}

/* Also enough for a step that joins many records into one. */
static uint64_t usual_count(const struct transform *transform)
{
	size_t count = MIN(USUAL_COUNT, howmany(USUAL_BYTES, transform->in_size));
	for (size_t i = 0; i < transform->plan.group_count; i++) {
		const struct group *group = &transform->plan.groups[i];
		const struct stream *source = &transform->plan.streams[group->source];
		if (source->ratio > 0)
			count = MAX(count, howmany(group->steps[0]->in->size,
						   source->size * source->ratio));
	}
	return count;
}

int invent_file(const struct settings *settings, const char *path, enum format format,
		uint64_t count, uint64_t seed, struct error *error)
{
	struct transform *transform = NULL;
	if (transform_load(&settings->transform, &transform, error) != 0)
		return -EINVAL;
	struct invention invention = {transform, settings->input.sequence.value, .seed = seed};
	count = count > 0 ? count : usual_count(transform);
	const size_t most = howmany(MIB, transform->in_size);
	void *records = memory_alloc(most, transform->in_size);
	struct recorder *recorder = NULL;
	int rc = recorder_open(path, transform->in_layout, format, &recorder, error);
	while (rc == 0 && invention.position < count) {
		size_t now = MIN(most, count - invention.position);
		invent_records(&invention, records, now);
		rc = recorder_write(recorder, records, now, error);
	}
	if (rc == 0)
		rc = recorder_commit(recorder, error);
	recorder_close(recorder);
	free(records);
	transform_destroy(transform);
	return rc;
}
