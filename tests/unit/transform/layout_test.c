#include <math.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

#include "fixture.h"

FIXTURE_SUITE(layout);

/* clang-format off */
SHARED(zoo_types,
	typedef struct { char tag; double value; } __attribute__((packed)) trailing;
	struct __attribute__((packed)) straddling { uint8_t low : 3; int64_t wide : 63; uint8_t top : 7; };
	enum mode { MODE_BACK = -2, MODE_ON = 200 };
	enum __attribute__((packed)) tiny { TINY = 255 };
	_Pragma("pack(push, 2)") struct pragma_packed { char a; uint64_t b; }; _Pragma("pack(pop)")
	struct zoo {
		bool flag;
		trailing packed[2];
		struct pragma_packed pragma;
		union { uint32_t word; float real; uint8_t bytes[6]; };
		enum mode mode;
		enum tiny tiny;
		unsigned three : 3;
		int : 2;
		int nine : 9;
		int16_t grid[3][5];
		struct straddling odd;
		char loose __attribute__((aligned(16)));
		int tight __attribute__((packed));
		alignas(8) char last;
	} __attribute__((aligned(64)));
);
/* clang-format on */

static const char zoo_code[] =
	"void transform(const struct zoo *in, struct zoo *out) { *out = *in; }";

#define assert_field(layout, type_name, member)                                                    \
	do {                                                                                       \
		struct layout_field field = fixture_field(layout, #member);                        \
		cr_assert_eq(field.offset, offsetof(type_name, member), #member);                  \
		cr_assert_eq(field.type->size, sizeof(((type_name *)0)->member), #member);         \
	} while (0)

static void check_offsets(const struct layout *zoo)
{
	cr_assert_eq(zoo->size, sizeof(struct zoo));
	assert_field(zoo, struct zoo, flag);
	assert_field(zoo, struct zoo, packed);
	assert_field(zoo, struct zoo, pragma);
	assert_field(zoo, struct zoo, word);
	assert_field(zoo, struct zoo, real);
	assert_field(zoo, struct zoo, bytes);
	assert_field(zoo, struct zoo, mode);
	assert_field(zoo, struct zoo, tiny);
	assert_field(zoo, struct zoo, grid);
	assert_field(zoo, struct zoo, odd);
	assert_field(zoo, struct zoo, loose);
	assert_field(zoo, struct zoo, tight);
	assert_field(zoo, struct zoo, last);
	assert_field(fixture_field(zoo, "packed").type->element, trailing, value);
	assert_field(fixture_field(zoo, "pragma").type, struct pragma_packed, b);

	char *grid = layout_spell(fixture_field(zoo, "grid").type);
	cr_assert_str_eq(grid, "int16_t[3][5]");
	free(grid);
	cr_assert_str_eq(layout_enumerator_name(fixture_field(zoo, "mode").type, -2), "MODE_BACK");
	cr_assert_str_eq(layout_enumerator_name(fixture_field(zoo, "mode").type, 200), "MODE_ON");
	cr_assert_str_eq(layout_enumerator_name(fixture_field(zoo, "tiny").type, 255), "TINY");
}

static void check_bit_fields(const struct layout *zoo)
{
	struct zoo record = {
		.three = 5, .nine = -200, .odd = {7, -INT64_C(0x3123456789abcdef), 99}};
	struct layout_field three = fixture_field(zoo, "three");
	struct layout_field nine = fixture_field(zoo, "nine");
	struct layout_field odd = fixture_field(zoo, "odd");
	struct layout_field wide = layout_member(&odd, 1);
	struct layout_field top = layout_member(&odd, 2);
	cr_assert(layout_read(&three, &record) == 5);
	cr_assert(layout_read(&nine, &record) == -200);
	cr_assert(layout_read(&wide, &record) == -INT64_C(0x3123456789abcdef));
	cr_assert(layout_read(&top, &record) == 99);

	cr_assert(layout_write(&nine, &record, 255) && layout_write(&wide, &record, -1));
	cr_assert_not(layout_write(&nine, &record, 256));
	cr_assert_not(layout_write(&three, &record, -1));
	cr_assert_not(layout_write(&three, &record, 1.5));
	cr_assert_not(layout_write(&three, &record, NAN));
	cr_assert(record.three == 5 && record.nine == 255);
	cr_assert(record.odd.low == 7 && record.odd.wide == -1 && record.odd.top == 99);
}

static void check_zoo(void)
{
	const struct layout *zoo = fixture_load(zoo_types, zoo_code)->in_layout;
	check_offsets(zoo);
	check_bit_fields(zoo);
}

Test(layout, matches_the_compiler)
{
	check_zoo();
}

Test(layout, matches_clang)
{
	fixture_use_compiler("clang");
	check_zoo();
}

Test(layout, is_the_same_on_the_gpu)
{
	fixture_need_nvrtc();
	struct gpu_code code;
	cr_assert_eq(
		transform_compile_gpu(fixture_load(zoo_types, zoo_code), 90, &code, &fixture_error),
		0, "%s", fixture_error.text);
	free(code.image.data);
}

Test(layout, a_different_one_stops_the_gpu_build)
{
	fixture_need_nvrtc();
	struct transform *transform = fixture_load(zoo_types, zoo_code);
	fixture_field(transform->in_layout, "pragma").type->fields[1].offset++;
	struct gpu_code code;
	cr_assert_lt(transform_compile_gpu(transform, 90, &code, &fixture_error), 0);
	assert_contains(fixture_error.text, "in.pragma.b is laid out differently on the GPU");
}

Test(layout, a_bit_field_in_another_place_stops_the_gpu_build)
{
	fixture_need_nvrtc();
	struct transform *transform =
		fixture_load("struct hit { char a; struct { unsigned low : 3, high : 4; } b[2]; };",
			     "void transform(const struct hit *in, int *out) { *out = in->a; }");
	fixture_field(transform->in_layout, "b").type->element->fields[1].bit_offset++;
	struct gpu_code code;
	cr_assert_eq(transform_compile_gpu(transform, 90, &code, &fixture_error),
		     -TRANSFORM_CPU_ONLY);
	assert_contains(fixture_error.text, "the bit-field in.b[0].high out differently");
}

Test(layout, a_record_may_be_a_scalar_or_an_array)
{
	struct transform *transform = fixture_load("typedef float vec3[3];",
						   "static inline void transform(const vec3 *in, "
						   "uint8_t *out, const int (*p)[2][4]) {}");
	cr_assert_eq(transform->in_size, 12);
	cr_assert_eq(transform->out_size, 1);
	cr_assert_eq(transform->params_size, 32);
}

static const char *compare(const struct transform *running, const char *types, const char *result)
{
	char code[128];
	snprintf(code, sizeof(code), "%s transform(const T *in, int *out) { return %s; }", result,
		 strcmp(result, "void") == 0 ? "" : "true");
	int rc = transform_check_compatible(running, fixture_load(types, code), &fixture_error);
	return rc == 0 ? "compatible" : fixture_error.text;
}

Test(layout, a_reload_names_the_difference)
{
	const char *types = "typedef struct a { int32_t x; float y[2]; } T;";
	struct transform *running =
		fixture_load(types, "void transform(const T *in, int *out) { *out = 1; }");
	cr_assert_str_eq(compare(running, "typedef struct b { int x; float y[2]; } T;", "void"),
			 "compatible");
	cr_assert_str_eq(compare(running, "typedef struct { int x; float z[2]; } T;", "void"),
			 "the layouts differ: in.y gave way to z");
	cr_assert_str_eq(
		compare(running, "typedef struct { int x; int y[2]; } T;", "void"),
		"the layouts differ: in.y changed from float[2] (8 bytes) to int[2] (8 bytes)");
	cr_assert_str_eq(compare(running, "typedef struct { int x; float y[2], z; } T;", "void"),
			 "the layouts differ: in.z is new");
	cr_assert_str_eq(compare(running, types, "bool"),
			 "the transform changed from the record form to the filter form");
}
