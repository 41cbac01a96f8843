/* What a transform file may hold, and what is said about one that is refused. */
#include <sys/stat.h>

#include "fixture.h"

FIXTURE_SUITE(source);

#define EMPTY "void transform(const int *in, int *out) {}"
#define WITH_FIELD(field)                                                                          \
	"struct s {\n" field ";\n};\nvoid transform(const struct s *in, int *out) {}"

struct refusal {
	const char *code, *message;
};

static void check_refusals(const struct refusal *refusals, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const char *text = fixture_refuse("", refusals[i].code);
		assert_contains(text, refusals[i].message);
	}
}

static const struct refusal bad_types[] = {
	{WITH_FIELD("struct { char *name; } inner[2]"), "user.c:2: in.inner.name is a pointer"},
	{WITH_FIELD("long double x"),
	 "user.c:2: in.x is a long double, which the GPU lacks; write double"},
	{WITH_FIELD("int n; float tail[]"), "in.tail is a flexible array"},
	{WITH_FIELD("int n; float tail[0]"), "in.tail is a flexible array"},
	{WITH_FIELD("__int128 x"), "in.x is wider than 64 bits"},
	{WITH_FIELD("_Complex long double z"), "in.z is of a precision"},
	{WITH_FIELD("_Complex int z"), "in.z has an unsupported type"},
	{WITH_FIELD("float v __attribute__((vector_size(16)))"), "in.v is a vector type"},
	{WITH_FIELD("_Atomic int n"), "user.c:2: the GPU lacks _Atomic"},
	{WITH_FIELD("_Alignas(512) char c"), "in is aligned to 512 bytes, and the limit is 256"},
	{WITH_FIELD("char c[1L << 31]"), "in.c takes 2 GiB"},
	{"struct s; void transform(const struct s *in, int *out) {}",
	 "struct s, which is never defined"},
	{"void transform(const float in[3], int *out) {}", "user.c:1: in is written as an array"},
	{"typedef float v[3]; void transform(const int *in, v out) {}",
	 "out is written as an array"},
};

static const struct refusal bad_state[] = {
	{"\nint counter;" EMPTY, "user.c:2: counter is a mutable global"},
	{"void transform(const int *in, int *out) {\n{ static int last; *out = last++; } }",
	 "user.c:2: last is a mutable static local"},
	{"_Thread_local int mine;" EMPTY, "mine is a mutable global"},
	{"int rand(void);\nvoid transform(const int *in, int *out) { *out = rand(); }",
	 "user.c:2: rand is declared but not defined"},
	{"#include <stdio.h>\nvoid transform(const int *in, int *out) { puts(\"x\"); }",
	 "Others do not exist on the GPU"},
	{"__attribute__((constructor)) void early(void) {}" EMPTY, "cannot have a constructor"},
};

Test(source, refuses_what_cannot_cross_the_wire)
{
	check_refusals(bad_types, ARRAY_LENGTH(bad_types));
}

Test(source, refuses_state_and_host_functions)
{
	check_refusals(bad_state, ARRAY_LENGTH(bad_state));
}

Test(source, refuses_the_same_with_clang)
{
	fixture_use_compiler("clang");
	check_refusals(bad_types, ARRAY_LENGTH(bad_types));
	check_refusals(bad_state, ARRAY_LENGTH(bad_state));
}

Test(source, refuses_a_bad_signature)
{
	static const struct refusal refusals[] = {
		{"", "user.c has no entry point"},
		{"void transform(const int *in, int *out);", "user.c has no entry point"},
		{EMPTY "\nint element(const int *in, uint32_t i) { return 0; }",
		 "user.c:2: transform and element are both entry points"},
		{"int transform(const int *in, int *out) { return 0; }",
		 "must return void, or bool"},
		{"void transform(const int *in) {}", "the entry point must be one of"},
		{"void transform(const int *in, int *out, ...) {}",
		 "the entry point must be one of"},
		{"void transform(int in, int *out) {}", "parameter 1 must point to"},
		{"void transform(const void *in, int *out) {}", "in is void"},
		{"void transform(int *in, int *out) {}", "write const int *in"},
		{"void transform(const int *in, const int *out) {}", "write int *out"},
		{EMPTY "void defaults(int *p) {}", "defaults has nothing to fill"},
		{"void transform(const int *in, int *out, const int *p) {} void defaults(double "
		 "*p) {}",
		 "write void defaults(int *p)"},
	};
	check_refusals(refusals, ARRAY_LENGTH(refusals));
}

Test(source, refuses_a_bad_element_form)
{
#define ELEMENT "float element(const int *in, uint32_t i) { return 0; }"
	static const struct refusal refusals[] = {
		{ELEMENT, "element needs a struct output"},
		{"struct output { float a[2], b; };" ELEMENT, "one array and nothing else"},
		{"struct output { double a[2]; };" ELEMENT, "output.a is made of, double"},
		{"struct output { _Alignas(16) float a[3]; };" ELEMENT,
		 "struct output has padding"},
		{"struct output { float a[2]; }; float element(const int *in, uint8_t i) { return "
		 "0; }",
		 "write uint32_t i"},
		{"struct t { int a; char b; }; struct output { struct t a[2]; };"
		 "struct t element(const int *in, uint32_t i) { return (struct t){0}; }",
		 "the element type struct t has padding"},
	};
	check_refusals(refusals, ARRAY_LENGTH(refusals));
}

Test(source, errors_show_the_users_file_and_line)
{
	fixture_write_text("vendor.h", "\n\nstruct s { nonsense x; };\n");
	static const struct refusal refusals[] = {
		{"#include <math.h>\n\nvoid transform(const int *in, int *out) { *out = oops; }",
		 "user.c:3:"},
		{"#include \"vendor.h\"\n" EMPTY, "vendor.h:3:"},
		{"\n#include <absent.h>\n" EMPTY, "user.c:2:"},
		{"void transform(const int *in, int *out) {", "user.c:"},
		{"\xef\xbb\xbf\r\n\r\nint x = ;\r\n", "user.c:3:"},
	};
	check_refusals(refusals, ARRAY_LENGTH(refusals));
}

static int run_once(const struct transform *transform)
{
	int in = 0;
	int out = 0;
	transform->steps[0].code->run(&in, &out, NULL, 1, NULL, 0);
	return out;
}

Test(source, takes_a_byte_order_mark_and_crlf)
{
	cr_assert_eq(run_once(fixture_load(
			     "\xef\xbb\xbf#define N \\\r\n 7\r\n",
			     "void transform(const int *in, int *out)\r\n{ *out = N; }\r")),
		     7);
}

Test(source, rereads_headers_and_takes_no_path_for_an_option)
{
	cr_assert_eq(mkdir("-folder name", 0700), 0);
	fixture_settings.file.value = "-o user.cpp";
	fixture_settings.include =
		(struct setting_list){&(struct setting_text){"-folder name", "here"}, 1};
	fixture_settings.define =
		(struct setting_list){&(struct setting_text){"B=(1 + 9)", "here"}, 1};
	const char *code =
		"#include <vendor.h>\nvoid transform(const int *in, int *out) { *out = A * B; }";
	fixture_write_text("-folder name/vendor.h", "#include <stdint.h>\n#define A 3\n");
	struct transform *first = fixture_load("", code);
	fixture_write_text("-folder name/vendor.h", "#include <stdint.h>\n#define A 4\n");
	cr_assert_eq(run_once(fixture_load("", code)), 40);
	cr_assert_eq(run_once(first), 30);
}

static void check_setting_refused(const char *message)
{
	const char *text = fixture_refuse("", EMPTY);
	assert_contains(text, message);
}

Test(source, refuses_bad_settings_with_their_origin)
{
	const struct transform_settings good = fixture_settings;
	fixture_settings.define =
		(struct setting_list){&(struct setting_text){"@options", "here"}, 1};
	check_setting_refused("here: transform.define must be NAME or NAME=VALUE");

	fixture_settings = good;
	fixture_settings.include =
		(struct setting_list){&(struct setting_text){"absent", "here"}, 1};
	check_setting_refused("here: transform.include: absent is not a folder");

	fixture_settings = good;
	fixture_settings.file.value = "@user.c";
	check_setting_refused("must not start with @");

	fixture_settings = good;
	fixture_settings.compiler.value = "./absent";
	check_setting_refused("transforms need a C compiler");

	fixture_settings = good;
	fixture_settings.file.value = NULL;
	fixture_settings.name = (struct setting_text){"matrix", "here"};
	check_setting_refused(
		"here: there is no shipped transform \"matrix\"; choose one of affine, clip,");
}

Test(source, complex_h_is_exact_until_a_function_like_sin_is_named)
{
	const char *head = "#include <complex.h>\n"
			   "void transform(const float complex *in, float complex *out)";
	cr_assert(fixture_load(head, "{ *out = csqrtf(*in) * cabsf(*in); }")->is_exact);
	cr_assert_not(fixture_load(head, "{ *out = cexpf(*in); }")->is_exact);
	cr_assert_not(fixture_load(head, "{ *out = sinf(*in) * I; }")->is_exact);
}
