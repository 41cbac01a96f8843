#include <stdlib.h>

#include "base/memory.h"
#include "base/writer.h"
#include "compile/describe.h"
#include "fixture.h"
#include "layout/record.h"

FIXTURE_SUITE(describe);

/* clang-format off */
SHARED(types,
	struct sample {
		bool valid;
		double time;
		enum kind { DARK = 3, FLAT = 8 } kind;
		unsigned low : 3, high : 9;
		char name[4];
		struct point { float x; int16_t y; } at[2];
		uint64_t pixels[2][20];
	};
);
/* clang-format on */

static struct transform *load(void)
{
	return fixture_load(types,
			    "bool transform(const struct sample *in, float *out) { return true; }");
}

Test(describe, for_people)
{
	struct writer writer;
	transform_describe(load(), &(struct settings){0}, writer_open(&writer));
	char *text = writer_close(&writer);
	assert_contains(text, "form: filter\n");
	assert_contains(text, "input: struct sample, 368 bytes, 17 of them padding\n");
	assert_contains(text, "         1         7  (padding)\n         8         8  time         "
			      "            double\n");
	assert_contains(text, "unsigned int:9 from bit 3\n");
	assert_contains(text, "\"itemsize\": 8}, [2]), \"(2,20,)<u8\"]");
	assert_contains(text, "np.dtype(\"<f4\")\n\nparams: none\n");
	free(text);
}

static void assert_json(const json_t *actual, const char *text)
{
	char *quoted = memory_strdup(text);
	for (char *quote; (quote = strchr(quoted, '\'')) != NULL;)
		*quote = '"';
	json_t *expected = json_loads(quoted, JSON_DECODE_ANY, NULL);
	cr_assert(json_equal(actual, expected), "got %s", json_dumps(actual, JSON_ENCODE_ANY));
	json_decref(expected);
	free(quoted);
}

Test(describe, as_json)
{
	json_t *json = transform_describe_json(load(), &(struct settings){0});
	json_t *input = json_object_get(json, "input");
	assert_json(json_object_get(json, "form"), "'filter'");
	assert_json(json_object_get(json, "params"), "null");
	assert_json(json_object_get(json, "output"),
		    "{'type': 'float', 'size': 4, 'kind': 'float', 'padding': 0, 'fields': [], "
		    "'dtype': '<f4', 'fingerprint': 'b671edd3fe53e7ec'}");
	assert_json(json_object_get(input, "dtype"),
		    "{'names': ['valid', 'time', 'kind', 'low+high', 'name', 'at', 'pixels'],"
		    " 'formats': ['|b1', '<f8', '<u4', '<u2', 'S4', [{'names': ['x', 'y'],"
		    " 'formats': ['<f4', '<i2'], 'offsets': [0, 4], 'itemsize': 8}, [2]], "
		    "'(2,20,)<u8'],"
		    " 'offsets': [0, 8, 16, 20, 22, 28, 48], 'itemsize': 368}");
	assert_json(json_array_get(json_object_get(input, "fields"), 2),
		    "{'name': 'kind', 'offset': 16, 'type': 'enum kind', 'size': 4, 'kind': 'uint',"
		    " 'enumerators': {'DARK': 3, 'FLAT': 8}}");
	json_decref(json);
}

Test(describe, a_record_is_one_line_that_reads_back)
{
	struct sample sample = {true, 0.1 + 0.2, FLAT, 5, 300, "a\n", {{0.1F, -2}, {16777216, 0}},
				{{0}}};
	sample.pixels[1][19] = UINT64_MAX;
	struct writer writer;
	layout_print_record(load()->in_layout, &sample, writer_open(&writer));
	char *text = writer_close(&writer);
	cr_assert_str_eq(
		text,
		"valid=true time=0.30000000000000004 kind=FLAT low=5 high=300 name=\"a\\x0a\" "
		"at=[{x=0.1 y=-2} {x=16777216 y=0}] pixels=[[0 0 0 ...16 more... 0] "
		"[0 0 0 ...16 more... 18446744073709551615]]\n");
	free(text);
}

Test(describe, random_records_are_plausible_and_repeatable)
{
	const struct layout *layout = load()->in_layout;
	static struct sample samples[200];
	static struct sample again[200];
	memset(samples, 0xff, sizeof(samples));
	uint64_t seed = 0;
	layout_fill_random(layout, samples, 200, &seed);
	size_t valid = 0;
	for (const struct sample *s = samples; s < samples + 200; s++) {
		valid += s->valid;
		cr_assert(s->time >= 0.5 && s->time < 2 && s->at[1].x >= 0.5 && s->at[1].x < 2);
		cr_assert((s->kind == DARK || s->kind == FLAT) && s->low >= 1 && s->high <= 100);
		cr_assert(s->pixels[1][19] >= 1 && s->pixels[1][19] <= 100);
		cr_assert_eq(memcmp((const char *)s + 1, "\0\0\0\0\0\0", 7), 0);
	}
	cr_assert(valid > 50 && valid < 150);
	layout_fill_random(layout, again, 200, &seed);
	cr_assert(again[0].time != samples[0].time);
	layout_fill_random(layout, again, 200, &(uint64_t){0});
	cr_assert(again[199].time == samples[199].time);
}
