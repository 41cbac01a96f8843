/* Fills window_start and window_end, on the CPU or the GPU. */
#pragma once

#include <stddef.h>

#include "compile/timing.h"

struct bound_field {
	size_t offset, size; /* The size is 0 if Out has no such field. */
	bool is_float;
};

struct window_bounds {
	struct bound_field start, end;
	int64_t slide; /* A stamp; 1 where positions stand in for panes. */
	bool is_float;
	size_t cells, cell_size;
};

EVERYWHERE void window_bounds_write_one(const struct window_bounds *bounds,
					const struct bound_field *field, int64_t pane,
					unsigned char *cell)
{
	unsigned char *place = cell + field->offset;
	if (!field->is_float) {
		/* Little-endian, so a narrower type is the first bytes. */
		int64_t time = pane * bounds->slide;
		if (field->size == sizeof(time))
			memcpy(place, &time, sizeof(time));
		else if (field->size > 0)
			memcpy(place, &time, field->size);
		return;
	}
	double time = bounds->is_float ? (double)pane * timing_to_double(bounds->slide)
				       : (double)(pane * bounds->slide);
	float narrow = (float)time;
	if (field->size == sizeof(time))
		memcpy(place, &time, sizeof(time));
	else
		memcpy(place, &narrow, sizeof(narrow));
}

/* For the window of the panes from first to before end. */
EVERYWHERE void window_bounds_write(const struct window_bounds *bounds, int64_t first, int64_t end,
				    unsigned char *cell)
{
	window_bounds_write_one(bounds, &bounds->start, first, cell);
	window_bounds_write_one(bounds, &bounds->end, end, cell);
}
