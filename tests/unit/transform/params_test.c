#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "fixture.h"
#include "layout/params.h"

FIXTURE_SUITE(params);

/* clang-format off */
SHARED(types,
	struct params {
		float gain;
		bool on;
		uint64_t big;
		int8_t small;
		enum { LOW, HIGH = 5 } level;
		int bits : 4, more : 7;
		struct { int16_t x, y; } corner[3];
		float table[2][3];
		char label[4];
		union { double real; int32_t whole; };
	};
);
/* clang-format on */

static const char code[] = "void transform(const int *in, int *out, const struct params *p) {}"
			   "void defaults(struct params *p) { p->gain = 2; p->small = 9; }";

static const struct layout *layout;
static struct params params;

static void load(void)
{
	layout = fixture_load(types, code)->params_layout;
}

static void set(char *name, char *value)
{
	struct param_setting setting = {name, value, "test.conf:7", NULL};
	cr_assert_eq(params_apply(layout, &params, &setting, &fixture_error), 0, "%s",
		     fixture_error.text);
}

static void refuse(char *name, char *value, const char *message)
{
	struct param_setting setting = {name, value, "test.conf:7", NULL};
	cr_assert_lt(params_apply(layout, &params, &setting, &fixture_error), 0, "%s = %s", name,
		     value);
	assert_contains(fixture_error.text, "test.conf:7: params.");
	assert_contains(fixture_error.text, message);
}

Test(params, settings_follow_defaults_and_tables_are_reread)
{
	cr_assert_eq(mkdir("tables", 0700), 0);
	fixture_settings.params = &(struct param_setting){"gain", "@gain.bin", "here", "tables"};
	fixture_settings.param_count = 1;
	for (int gain = 3; gain < 5; gain++) {
		fixture_write("tables/gain.bin", &(float){(float)gain}, sizeof(float));
		const struct params *loaded = fixture_load(types, code)->params;
		cr_assert(loaded->gain == gain && loaded->small == 9 && loaded->big == 0);
	}
	cr_assert_str_eq(fixture_refuse("", "void transform(const int *in, int *out) {}"),
			 "here: params.gain: the transform has no Params argument");
}

Test(params, every_kind_of_value)
{
	load();
	set("gain", "0.1");
	set("on", "true");
	set("big", "18446744073709551615");
	set("small", "-0x80");
	set("level", "HIGH");
	set("more", "010");
	set("bits", "-8");
	set("corner", "1 2, 3 4, 5 6");
	set("corner[2].y", "1e3");
	set("table[1]", "1,-inf,  3");
	set("label", "\"a b\"");
	set("real", "1e-320");
	cr_assert(params.gain == 0.1F && params.on && params.big == UINT64_MAX);
	cr_assert(params.small == -128 && params.level == HIGH && params.bits == -8 &&
		  params.more == 10);
	cr_assert(params.corner[1].x == 3 && params.corner[2].x == 5 && params.corner[2].y == 1000);
	cr_assert(params.table[0][2] == 0 && params.table[1][1] == -INFINITY);
	cr_assert_str_eq(params.label, "a b");
	cr_assert(params.real == 1e-320);
}

Test(params, values_read_as_in_csv)
{
	load();
	params.gain = 1;
	set("gain", "1e-60");
	set("on", "yes");
	cr_assert(params.gain == 0 && params.on);
	set("on", "F");
	cr_assert_not(params.on);
	refuse("big", "1e-9999", "is not a whole number");
}

Test(params, text_needs_no_quotes_unless_it_is_numbers)
{
	load();
	set("label", "a b");
	cr_assert_str_eq(params.label, "a b");
	set("label", "65 66 0 0");
	cr_assert_str_eq(params.label, "AB");
	set("label[2]", "z");
	cr_assert_str_eq(params.label, "ABz");
	refuse("label", "12", "put text in double quotes");
	refuse("label", "'ab'", "straight double quotes");
	refuse("label", "north", "takes 5 bytes");
}

Test(params, a_bad_name_or_value_is_explained)
{
	load();
	refuse("gian", "1", "no field \"gian\"; did you mean gain?");
	refuse("corner[0].z", "1", "It has: x, y");
	refuse("corner.x", "1", "as in corner[0]");
	refuse("corner[3].x", "1", "from [0] to [2]");
	refuse("corner[-1]", "1", "from [0] to [2]");
	refuse("corner[0]x", "1", "a[2].b");
	refuse("gain[0]", "1", "no such dimension");
	refuse("gain.x", "1", "not a struct");
	refuse("gain", "1e39", "is not a number from");
	refuse("gain", "1x", "\"1x\" is not a number");
	refuse("gain", "", "float takes 1 value, not 0");
	refuse("on", "2", "is not true or false");
	refuse("big", "-1", "from 0 to 18446744073709551615");
	refuse("big", "18446744073709551616", "from 0 to 18446744073709551615");
	refuse("small", "1.5", "a whole number from -128 to 127");
	refuse("bits", "8", "from -8 to 7");
	refuse("level", "MEDIUM", "LOW, HIGH or a whole number");
	refuse("table", "1 2 3 4 5", "float[2][3] takes 6 values, not 5");
	refuse("label", "\"hello\"", "takes 5 bytes, and the field has 4");
}

static void write_npy(const char *descr, const char *order, const char *shape, const void *data,
		      size_t size)
{
	char file[256] = "\x93NUMPY\x01";
	int length =
		snprintf(file + 10, 128, "{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n",
			 descr, order, shape);
	file[8] = (char)length;
	memcpy(file + 10 + length, data, size);
	fixture_write("t.npy", file, 10 + (size_t)length + size);
}

static void check_table(void)
{
	memset(&params, 0, sizeof(params));
	set("table", "@t.npy");
	for (int i = 0; i < 6; i++)
		cr_assert(params.table[i / 3][i % 3] == i + 1, "element %d", i);
}

Test(params, tables_in_any_order_and_lossless_type)
{
	load();
	write_npy("<f4", "False", "(2, 3)", (float[]){1, 2, 3, 4, 5, 6}, 24);
	check_table();
	write_npy("<f8", "True", "(2, 3)", (double[]){1, 4, 2, 5, 3, 6}, 48);
	check_table();
	write_npy(">i2", "False", "(2, 3)", "\0\1\0\2\0\3\0\4\0\5\0\6", 12);
	check_table();
	write_npy("<f2", "False", "(2, 3)",
		  (uint16_t[]){0x3c00, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600}, 12);
	check_table();
}

Test(params, a_bad_table_is_explained)
{
	load();
	const double values[] = {1, 2, 1e39, 4, 5, 6};
	write_npy("<f8", "False", "(3, 2)", values, 48);
	refuse("table", "@t.npy", "shape (3, 2), but the field is float[2][3]");
	write_npy("<f8", "False", "(6,)", values, 48);
	refuse("table", "@t.npy", "shape (6,)");
	write_npy("<f8", "False", "(2, 3)", values, 48);
	refuse("table", "@t.npy", "which does not fit the type float");
	write_npy("<i4", "False", "(2, 3)", (int32_t[]){1, 2, 16777217, 4, 5, 6}, 24);
	refuse("table", "@t.npy", "element 2 is 16777217");
	refuse("corner", "@t.npy", "for structs");
	write_npy("<f8", "False", "(2, 3)", values, 47);
	refuse("table", "@t.npy", "promises 48 bytes of data, but 47 follow");
	write_npy("<c8", "False", "(2, 3)", values, 48);
	refuse("table", "@t.npy", "dtype c8");
	fixture_write("t.npy", values, 24);
	refuse("table", "@t.npy", "not a .npy file");
	fixture_write("t.bin", values, 23);
	refuse("table", "@t.bin", "has 23 bytes, but the field takes 24");
	refuse("table", "@absent", "cannot read absent");
}

Test(params, a_prefix_ends_on_a_field_boundary)
{
	struct transform *transform =
		fixture_load("struct params { char a; struct { int32_t b, c; } in; float d[2]; "
			     "uint16_t e : 4, f : 12; };",
			     "void transform(const int *in, int *out, const struct params *p) {}");
	/* For each size, the field that it cuts; a dot where it cuts none. */
	const char cuts[] = ".....bbb.ccc.ddddddd.f...";
	for (size_t size = 0; size < strlen(cuts); size++) {
		int rc = transform_check_params_prefix(transform, size, &fixture_error);
		cr_assert_eq(rc == 0, cuts[size] == '.', "size %zu", size);
		char message[32];
		snprintf(message, sizeof(message), "inside the field %c,", cuts[size]);
		if (rc < 0)
			assert_contains(fixture_error.text, message);
	}
	cr_assert_lt(transform_check_params_prefix(transform, 25, &fixture_error), 0);
	assert_contains(fixture_error.text, "Params has only 24");
}
