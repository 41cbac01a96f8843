#include "cli/state_rows.h"

#include <stdlib.h>

#include "base/memory.h"

static const struct layout_field *add_field(struct state_rows *rows, char *name,
					    struct layout *type)
{
	struct layout_field *field = &rows->fields[rows->layout.field_count++];
	*field = (struct layout_field){name, type, .offset = rows->layout.size};
	rows->layout.size += type->size;
	return field;
}

void state_rows_init(struct state_rows *rows, const struct saved_step *step)
{
	static struct layout integer = {LAYOUT_SIGNED, .size = sizeof(int64_t)};
	static struct layout real = {LAYOUT_FLOAT, .size = sizeof(double)};
	*rows = (struct state_rows){
		.layout = {LAYOUT_STRUCT, .fields = rows->fields},
		.count = (step->store.closed.count + step->store.open.count) * step->cells,
		.step = step,
	};
	bool is_state = step->kind == KEEPS_STATE;
	if (step->time.source != TIME_NONE)
		rows->time = add_field(rows, is_state ? "last_seen" : "start",
				       step->time.is_float ? &real : &integer);
	if (step->key != NULL)
		rows->key = add_field(rows, "key", step->key);
	if (step->cells > 1)
		rows->index = add_field(rows, "i", &integer);
	rows->cell = add_field(rows, is_state ? "state" : "out", step->cell);
	REQUIRE(key_map_init(&rows->map, step->key));
	rows->row = rows->count > 0 ? memory_alloc(1, rows->layout.size) : NULL;
}

void state_rows_finish(struct state_rows *rows)
{
	free(rows->row);
}

static layout_number time_of(const struct saved_step *step, int64_t time)
{
	int64_t slide = step->time.slide;
	if (step->kind == KEEPS_STATE)
		return step->time.is_float ? (layout_number)timing_to_double(time) : time;
	return step->time.is_float ? (double)time * timing_to_double(slide)
				   : (layout_number)time * slide;
}

const void *state_rows_get(struct state_rows *rows, size_t row)
{
	const struct saved_step *step = rows->step;
	const struct entries *entries = &step->store.closed;
	size_t entry = row / step->cells, index = row % step->cells;
	if (entry >= entries->count) {
		entry -= entries->count;
		entries = &step->store.open;
	}
	if (rows->time != NULL)
		layout_write(rows->time, rows->row, time_of(step, entries_time(entries, entry)));
	if (rows->key != NULL)
		key_from_label(&rows->map, entries_label(entries, entry),
			       rows->row + rows->key->offset);
	if (rows->index != NULL)
		layout_write(rows->index, rows->row, index);
	memcpy(rows->row + rows->cell->offset,
	       entries_value(entries, entry) + index * step->cell->size, step->cell->size);
	return rows->row;
}
