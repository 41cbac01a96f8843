/* Compiling for the GPU, which needs NVRTC but no GPU. */
#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "fixture.h"
#include "kernels/embedded.h"

FIXTURE_SUITE(gpu);

static struct blob compile(const struct transform *transform, int sm)
{
	struct gpu_code code;
	cr_assert_eq(transform_compile_gpu(transform, sm, &code, &fixture_error), 0, "%s",
		     fixture_error.text);
	struct blob image = code.image;
	cr_assert_gt(image.size, 4);
	bool is_assembled = memcmp(image.data, "\177ELF", 4) == 0;
	const char *kernel = is_assembled ? "structpipe_kernel_0" : ".entry structpipe_kernel_0";
	cr_assert_not_null(memmem(image.data, image.size, kernel, strlen(kernel)));
	return image;
}

static void check_compiles(const char *types, const char *code)
{
	fixture_need_nvrtc();
	free(compile(fixture_load(types, code), 90).data);
}

Test(gpu, every_shipped_transform_compiles)
{
	fixture_need_nvrtc();
	fixture_settings.file.value = NULL;
	size_t count = 0;
	for (const struct embedded_file *file = embedded_files; file->path != NULL; file++) {
		const char *name = embedded_name_in(file, "transforms/");
		if (name == NULL || strstr(name, ".c") == NULL)
			continue;
		fixture_settings.name.value = memory_printf("%.*s", (int)strlen(name) - 2, name);
		struct transform *transform = fixture_load("", "");
		free(fixture_settings.name.value);
		free(compile(transform, 75).data);
		free(compile(transform, 90).data);
		free(compile(transform, 120).data);
		count++;
	}
	cr_assert_geq(count, 8);
}

Test(gpu, names_that_cuda_or_cpp_has_taken_are_free)
{
	check_compiles(
		"", TEXT(
			    typedef struct { float x, y, z; } float3; struct tile {
				    float3 this;
				    int class, new, template, unix, threadIdx;
			    };
			    static float min(float a, float b) {
				    return a < b ? a : b;
			    } void transform(const struct tile *restrict in, float3 *restrict out) {
				    register int delete = in->class + in->new;
				    out->x = min(in->this.x, delete);
			    }));
}

Test(gpu, c_keeps_its_meaning)
{
	check_compiles("#include <arpa/inet.h>\n#include <linux/types.h>\n#include "
		       "<stdio.h>\n#pragma pack(1)\n",
		       TEXT(
			       struct outer {
				       struct inner {
					       enum mode {
						       SLOW,
						       FAST = 4
					       } mode;
					       enum {
						       A,
						       B
					       } bit : 2;
				       } inner;
				       __u32 word;
			       };
			       typedef const struct outer constant;
			       static const double table[] = {M_PI, INFINITY, NAN, DBL_MAX};
			       _Static_assert(sizeof(sqrt(1.0f)) == sizeof(double),
					      "sqrt is not overloaded");
			       _Static_assert(offsetof(struct outer, word) == 5, "packed");
			       static struct inner make(int value) {
				       return (struct inner){.mode = value | FAST, .bit = B};
			       } inline bool transform(constant * in, struct inner(*out)[2]) {
				       float narrowed[] = {table[in->word & 3], ntohl(in->word)};
				       (*out)[0] = make(isnan(narrowed[0]) + isinf(narrowed[1]) +
							signbit(narrowed[0]));
				       (*out)[0].mode++;
				       memmove(&(*out)[1], out, sizeof(struct inner));
				       assert(isfinite(narrowed[1]) || isnormal(narrowed[0]));
				       return memcmp(in, out, 2);
			       }));
}

/* Both compilers judge the assertions. A signed two-bit field would never equal 2 or 3. */
Test(gpu, an_enum_has_the_sign_that_it_has_on_the_cpu)
{
	check_compiles("enum mode { OFF, SLOW, FAST = SLOW + 1, AUTO, };\n"
		       "typedef enum { UP = 1, DOWN = -1 } way;\n"
		       "typedef enum { LOW, HIGH = 100 } __attribute__((packed)) level;\n"
		       "struct flags { enum mode mode : 2; way way : 2; level level; };\n"
		       "_Static_assert((enum mode)-1 > 0 && OFF - 1 < 0, \"mode\");\n"
		       "_Static_assert((way)-1 < 0, \"way\");\n"
		       "_Static_assert((level)-1 == 255, \"level\");\n",
		       "void transform(const struct flags *in, int *out) {\n"
		       "enum { COUNT = 2 };\n"
		       "typedef const enum { NO, YES } answer;\n"
		       "enum mode { BACK = -1, FORTH } local = in->way;\n"
		       "_Static_assert((answer)-1 > 0 && (enum mode)-1 < 0, \"local\");\n"
		       "*out = (in->mode == AUTO) + local * COUNT; }");
}

Test(gpu, a_vendors_header_may_declare_what_a_record_cannot_hold)
{
	check_compiles("#include <stdarg.h>\n#include <stdio.h>\n"
		       "struct packet { uint8_t length; uint32_t data[]; };\n"
		       "typedef struct { char a[9]; struct packet *b; char data[0]; } old;\n"
		       "struct tight { char a; int data[]; } __attribute__((packed));\n"
		       "#pragma pack(2)\nstruct even { char a[5]; const double data[]; };\n"
		       "_Static_assert(sizeof(struct packet) == 4 && sizeof(old) == 24, \"\");\n"
		       "_Static_assert(sizeof(struct tight) == 1, \"\");\n"
		       "_Static_assert(sizeof(struct even) == 6, \"\");\n"
		       "int packet_log(FILE *file, const char *format, va_list arguments);\n",
		       "void transform(const int *in, int *out) { *out = sizeof(old); }");
}

Test(gpu, array_parameters_and_wide_products_compile)
{
	check_compiles(
		"static uint64_t high(const uint64_t a[static 1], const uint64_t b[const]) "
		"{ return (unsigned __int128)*a * *b >> 64; }\n",
		"void transform(const uint64_t *in, uint64_t *out) { *out = high(in, in); }");
}

Test(gpu, records_of_any_size_compile)
{
	check_compiles("", "void transform(const char *in, char *out) { *out = *in; }");
	check_compiles("struct big { char tag; double v[1 << 22]; };",
		       "void transform(const struct big *in, struct big *out, const struct big *p) "
		       "{ out->tag = p->v[in->tag]; }");
	check_compiles(
		"struct rgb { uint8_t r, g, b; }; struct output { struct rgb pixel[5][7]; };",
		"struct rgb element(const uint8_t *in, uint32_t i) { return (struct rgb){*in, i}; "
		"}");
}

Test(gpu, an_error_shows_the_users_line)
{
	fixture_need_nvrtc();
	struct transform *transform = fixture_load(
		"struct s {\nint a;\n} __attribute__((packed));\n",
		"void transform(const struct s *in, int *out) {\nint *p = (void *)out; }");
	struct gpu_code code;
	cr_assert_eq(transform_compile_gpu(transform, 90, &code, &fixture_error), -EINVAL);
	assert_contains(fixture_error.text, "user.c(5): error");
	assert_contains(fixture_error.text, "the language that C and CUDA C++ share");
}

Test(gpu, an_array_literal_is_refused_rather_than_left_to_dangle)
{
	fixture_need_nvrtc();
	struct transform *transform =
		fixture_load("", "void transform(const int *in, int *out) { const int *v = "
				 "(int[]){1, 2}; *out = v[*in]; }");
	struct gpu_code code;
	cr_assert_eq(transform_compile_gpu(transform, 90, &code, &fixture_error), -EINVAL);
	assert_contains(fixture_error.text, "write a named array");
	assert_contains(fixture_error.text, "user.c");
}

static const char multiply_add[] =
	"void transform(const float *in, float *out) { *out = *in * *in + 1; }";

Test(gpu, an_unknown_target_is_not_supported)
{
	struct gpu_code code;
	cr_assert_eq(
		transform_compile_gpu(fixture_load("", multiply_add), 11, &code, &fixture_error),
		-ENOTSUP);
}

static bool same_and_free(const struct blob *kept, struct blob other)
{
	bool same = kept->size == other.size && memcmp(kept->data, other.data, other.size) == 0;
	free(other.data);
	return same;
}

Test(gpu, the_cache_tells_targets_and_maths_apart)
{
	fixture_need_nvrtc();
	struct transform *exact = fixture_load("", multiply_add);
	struct blob first = compile(exact, 90);
	size_t entries = fixture_count_files("cache/*");
	cr_assert(same_and_free(&first, compile(exact, 90)));
	cr_assert_eq(fixture_count_files("cache/*"), entries);
	cr_assert_not(same_and_free(&first, compile(exact, 75)));
	fixture_settings.math = MATH_FAST;
	cr_assert_not(same_and_free(&first, compile(fixture_load("", multiply_add), 90)));
	free(first.data);
}
