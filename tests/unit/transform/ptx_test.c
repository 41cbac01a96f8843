/* What is read from NVRTC's PTX. That the changed code runs rightly is for tests with a GPU. */
#include <stdlib.h>

#include "compile/gpu/ptx.h"
#include "fixture.h"

FIXTURE_SUITE(ptx);

static struct gpu_code compile(const char *types, const char *code)
{
	fixture_need_nvrtc();
	struct gpu_code result;
	cr_assert_eq(transform_compile_gpu(fixture_load(types, code), 90, &result, &fixture_error),
		     0, "%s", fixture_error.text);
	return result;
}

static bool needs_detour(const char *types, const char *code)
{
	struct blob image = compile(types, code).image;
	bool found = memmem(image.data, image.size, "structpipe_aligned", 18) != NULL;
	cr_assert(!found || memcmp(image.data, "\177ELF", 4) != 0);
	free(image.data);
	return found;
}

static const char points[] = TEXT(
	struct vec { float x, y, z; }; struct __attribute__((packed)) tight {
		uint8_t id;
		struct vec at[4];
		uint32_t n;
	};
	struct loose {
		uint8_t id;
		struct vec at[4];
		uint32_t n;
		uint8_t bytes[16];
	};
	static float sum(const struct vec *v) { return v->x + v->y + v->z; });

Test(ptx, aligned_code_is_left_alone)
{
	cr_assert_not(needs_detour(points, "void transform(const struct loose *in, double *out) "
					   "{ *out = sin(sum(&in->at[in->n & 3])); }"));
	cr_assert_not(needs_detour(points, "void transform(const struct tight *in, uint32_t *out) "
					   "{ *out = in->n; }"));
}

Test(ptx, a_pointer_into_a_packed_struct_gets_a_detour)
{
	cr_assert(needs_detour(points, "void transform(const struct tight *in, float *out) "
				       "{ *out = sum(&in->at[1]); }"));
}

Test(ptx, so_does_a_cast_at_any_offset)
{
	cr_assert(needs_detour(points, "void transform(const struct loose *in, uint32_t *out) "
				       "{ *out = *(const uint32_t *)(in->bytes + in->id % 8); }"));
}

static bool recurses(const char *helpers)
{
	struct gpu_code code = compile(
		helpers, "void transform(const unsigned *in, unsigned *out) { *out = f(*in); }");
	free(code.image.data);
	return code.recursive;
}

Test(ptx, recursion_is_found)
{
	cr_assert(
		recurses("unsigned f(unsigned n) { return n < 2 ? n : f(n - 1) ^ f(n / 2) * 3; }"));
	cr_assert(
		recurses("#define APART __attribute__((noinline)) unsigned\n"
			 "APART f(unsigned n); APART g(unsigned n) { return n ? f(n - 1) / 3 : 9; }"
			 "APART f(unsigned n) { return n ? g(n / 2) / 5 + n : 1; }"));
	cr_assert_not(
		recurses("__attribute__((noinline)) unsigned f(unsigned n) { return sin(n); }"));
}

static bool is_fragile(const char *code)
{
	struct gpu_code result = compile("struct hit { int64_t a : 5, b : 20; };", code);
	free(result.image.data);
	return result.fragile;
}

Test(ptx, what_the_assembler_gets_wrong_is_found)
{
	cr_assert(is_fragile("void transform(const int64_t *in, int64_t *out) "
			     "{ struct hit h = {*in * 33}; *out = h.a * 31L; }"));
	cr_assert(is_fragile("__attribute__((noinline)) int f(int x) { return 1000 / x; }"
			     "void transform(const int *in, int *out) { *out = f(*in); }"));
	cr_assert_not(
		is_fragile("void transform(const int *in, double *out) { *out = sin(*in); }"));
}

Test(ptx, only_the_instructions_that_it_gets_wrong_are_respelt)
{
	cr_assert_null(ptx_avoid_faults(".entry structpipe_k() {\nadd.s64 %rd1, %rd2, 4294967297;\n"
					"bfi.b32 %r1, %r2, %r3, 8, 8;\n}"));
	char *text = ptx_avoid_faults(".entry structpipe_k() {\nbfi.b64 %rd1, %rd2, %rd3, 16, 16;\n"
				      "@%p1 add.s64 %rd4, %rd1, -4294967296;\nret;\n}");
	cr_assert_null(strstr(text, "bfi"));
	cr_assert_not_null(strstr(text, "%rd3, 0xffffffff0000ffff;"));
	cr_assert_not_null(strstr(text, "%structpipe_high, 0xffffffff;\n@%p1 mov.b64 %rd4,"));
	cr_assert_not_null(strstr(text, "\nret;\n}"));
	free(text);
}

Test(ptx, an_older_driver_gets_a_version_that_it_knows)
{
	static const struct {
		int driver;
		char minor;
	} cases[] = {{12020, '2'}, {12060, '5'}, {12090, '7'}, {13000, '7'}};
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		char text[] = "//\n.version 8.7";
		gpu_code_fit_driver(&(struct gpu_code){.image = {text, sizeof(text)}},
				    cases[i].driver);
		cr_expect_eq(text[sizeof(text) - 2], cases[i].minor, "%d", cases[i].driver);
	}
}
