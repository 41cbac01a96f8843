#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/memory.h"
#include "io/zmq/fit.h"

#define HEADING "1 0000000000000000 -1 0\n"
#define XY "8\nx 0 f 4 1\ny 4 f 4 1\n"
#define ID_V "8\nid 0 i 4 1\nv 4 f 4 1\n"

static const struct {
	const char *written, *read;
	enum fit fit;
} cases[] = {
	/* Renamed, or regrouped. */
	{XY, "8\nre 0 f 4 1\nim 4 f 4 1\n", FIT_GOOD},
	{XY, "4\n 0 f 4 1\n", FIT_GOOD},
	{XY, "12\np 0 f 4 3\n", FIT_GOOD},
	{"4\nv 0 f 4 1\n", "64\nv 0 f 4 16\n", FIT_GOOD},
	{ID_V, "32\ne 0 s 8 4\ne.n 0 i 4 1\ne.x 4 f 4 1\n", FIT_GOOD},
	{"16\na 0 i 4 1\nb 4 f 4 1\nc 8 i 4 1\nd 12 f 4 1\n",
	 "16\ne 0 s 8 2\ne.n 0 i 4 1\ne.x 4 f 4 1\n", FIT_GOOD},
	/* Plain bytes, unions, and what the reader skips. */
	{"1\n 0 u 1 1\n", ID_V, FIT_GOOD},
	{ID_V, "8\npad 0 c 1 4\nv 4 f 4 1\n", FIT_GOOD},
	{"8\nu.f 0 f 8 1\nu.i 0 i 8 1\n", ID_V, FIT_GOOD},
	{ID_V, "8\nid 0 i 4 1\n", FIT_GOOD},

	{"8\nid 0 i 4 1\n", ID_V, FIT_DOUBTFUL},
	{ID_V, "8\nid 0 u 4 1\nv 4 f 4 1\n", FIT_DOUBTFUL},
	{XY, "8\nbits 0 u 8 1\n", FIT_DOUBTFUL},
	{"4\na 0 i 2 2\n", "4\nb 0 i 4 1\n", FIT_DOUBTFUL},
	{XY, "16\nx 0 f 4 1\ny 4 f 4 1\nz 8 f 4 1\nw 12 f 4 1\n", FIT_DOUBTFUL},
	{"12\nv 0 f 4 3\n", "16\nv 0 f 4 4\n", FIT_DOUBTFUL},
	{"16\nv 0 f 4 3\n", "16\nv 0 f 4 4\n", FIT_DOUBTFUL},

	{XY, "8\ny 0 f 4 1\nx 4 f 4 1\n", FIT_BAD},
	{ID_V, "8\nv 0 f 4 1\nid 4 i 4 1\n", FIT_BAD},
	{ID_V, "8\na 0 f 4 1\nb 4 i 4 1\n", FIT_BAD},
	{ID_V, "8\nid 0 i 4 1\nv 4 u 4 1\n", FIT_BAD},
	{XY, "12\nx 0 f 4 1\ny 4 f 4 1\nz 8 f 4 1\n", FIT_BAD},
	{XY, "8\n 0 f 8 1\n", FIT_BAD},
	{"3\nrgb 0 u 1 3\n", "12\nrgb 0 f 4 3\n", FIT_BAD},
	{ID_V, "12\na 0 i 4 1\nb 4 f 4 1\nc 8 i 4 1\n", FIT_BAD},
	{"16\na 0 i 4 1\nb 4 f 4 3\n", "16\ne 0 s 8 2\ne.n 0 i 4 1\ne.x 4 f 4 1\n", FIT_BAD},
};

static void parse(struct announcement *announcement, const char *fields)
{
	char *text = memory_printf(HEADING "%s", fields);
	cr_assert(announcement_parse(announcement, text), "%s", fields);
	free(text);
}

Test(fit, both_sides_reach_the_same_verdict)
{
	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		struct announcement written;
		struct announcement read;
		parse(&written, cases[i].written);
		parse(&read, cases[i].read);
		struct error cause;
		cr_expect_eq(fit_compare(&written, &read, FIT_WE_WRITE, &cause), cases[i].fit,
			     "%zu", i);
		cr_expect_eq(fit_compare(&read, &written, FIT_WE_READ, &cause), cases[i].fit, "%zu",
			     i);
		cr_expect_eq(fit_compare(&read, &read, FIT_WE_READ, &cause), FIT_GOOD, "%zu", i);
		announcement_finish(&written);
		announcement_finish(&read);
	}
}

Test(fit, a_record_of_too_many_fields_is_compared_as_far_as_it_is_announced)
{
	enum {
		COUNT = 2000
	};
	struct layout number = {.kind = LAYOUT_FLOAT, .size = 4};
	struct layout record = {
		.kind = LAYOUT_STRUCT, .size = COUNT * number.size, .field_count = COUNT};
	record.fields = memory_alloc(COUNT, sizeof(*record.fields));
	for (size_t i = 0; i < COUNT; i++)
		record.fields[i] =
			(struct layout_field){memory_printf("f%zu", i), &number, .offset = 4 * i};
	struct announcement many;
	struct announcement floats;
	struct announcement integers;
	announcement_init(&many, &record, SETTING_LAST_FRAME);
	parse(&floats, "4\n 0 f 4 1\n");
	parse(&integers, "4\n 0 i 4 1\n");
	struct error cause;
	cr_expect_eq(fit_compare(&many, &floats, FIT_WE_WRITE, &cause), FIT_GOOD);
	cr_expect_eq(fit_compare(&many, &integers, FIT_WE_WRITE, &cause), FIT_BAD);
	announcement_finish(&many);
	announcement_finish(&floats);
	announcement_finish(&integers);
	for (size_t i = 0; i < COUNT; i++)
		free(record.fields[i].name);
	free(record.fields);
}
