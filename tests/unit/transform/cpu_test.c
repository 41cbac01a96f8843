#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/guard.h"
#include "base/memory.h"
#include "fixture.h"
#include "layout/record.h"

FIXTURE_SUITE(cpu);

/* Runs count records at the given misalignments, split in two, and compares every byte. */
static void check_run(const struct transform *transform, const void *in, const void *expected,
		      size_t count, size_t in_shift, size_t out_shift)
{
	size_t in_size = count * transform->in_size;
	size_t out_size = count * transform->out_size;
	char *from = aligned_alloc(256, roundup(in_shift + in_size, 256));
	char *to = aligned_alloc(256, roundup(out_shift + out_size + 1, 256));
	memcpy(from + in_shift, in, in_size);
	memset(to, 0x55, out_shift + out_size + 1);
	size_t first = count / 3;
	transform->steps[0].code->run(from + in_shift, to + out_shift, NULL, first,
				      transform->params, 0);
	transform->steps[0].code->run(from + in_shift + first * transform->in_size,
				      to + out_shift + first * transform->out_size, NULL,
				      count - first, transform->params, 0);
	cr_assert_eq(memcmp(to + out_shift, expected, out_size), 0, "shifts %zu, %zu", in_shift,
		     out_shift);
	cr_assert_eq(to[out_shift + out_size], 0x55);
	free(to);
	free(from);
}

static void check_any_alignment(const struct transform *transform, const void *in,
				const void *expected, size_t count)
{
	for (size_t shifts = 0; shifts < 4; shifts++)
		check_run(transform, in, expected, count, shifts & 1, 3 * (shifts >> 1));
}

SHARED(
	lanes_type, struct lanes { _Alignas(32) float v[8]; };);

/* Alternating signs are the pattern that GCC fuses even when told not to. */
static void check_exact_arithmetic(void)
{
	struct transform *transform = fixture_load(
		lanes_type, TEXT(void transform(const struct lanes *in, struct lanes *out) {
			for (int k = 0; k < 8; k += 2) {
				out->v[k] = in->v[k] * in->v[k] - 1.5f;
				out->v[k + 1] = in->v[k + 1] * in->v[k + 1] + 1.5f;
			}
		}));
	static struct lanes in[1001];
	static struct lanes expected[ARRAY_LENGTH(in)];
	layout_fill_random(transform->in_layout, in, ARRAY_LENGTH(in), &(uint64_t){1});
	for (size_t i = 0; i < ARRAY_LENGTH(in); i++) {
		for (int k = 0; k < 8; k++) {
			volatile float square = in[i].v[k] * in[i].v[k];
			expected[i].v[k] = square + (k % 2 == 0 ? -1.5F : 1.5F);
		}
	}
	check_any_alignment(transform, in, expected, ARRAY_LENGTH(in));
}

Test(cpu, arithmetic_is_exact_at_any_alignment)
{
	check_exact_arithmetic();
}

Test(cpu, arithmetic_is_exact_with_clang)
{
	fixture_use_compiler("clang");
	check_exact_arithmetic();
}

static const char sine_code[] = "void transform(const float *in, float *out) { *out = sinf(*in); }";

Test(cpu, exact_maths_does_not_depend_on_batching)
{
	struct transform *transform = fixture_load("", sine_code);
	static float in[5003];
	static float expected[ARRAY_LENGTH(in)];
	layout_fill_random(transform->in_layout, in, ARRAY_LENGTH(in), &(uint64_t){2});
	for (size_t i = 0; i < ARRAY_LENGTH(in); i++)
		expected[i] = sinf(in[i]);
	check_any_alignment(transform, in, expected, ARRAY_LENGTH(in));
}

Test(cpu, fast_maths_is_close)
{
	fixture_settings.math = MATH_FAST;
	struct transform *transform = fixture_load("", sine_code);
	static float in[5003];
	static float out[ARRAY_LENGTH(in)];
	layout_fill_random(transform->in_layout, in, ARRAY_LENGTH(in), &(uint64_t){3});
	transform->steps[0].code->run(in, out, NULL, ARRAY_LENGTH(in), NULL, 0);
	size_t different = 0;
	for (size_t i = 0; i < ARRAY_LENGTH(in); i++) {
		cr_assert_float_eq(out[i], sinf(in[i]), 5e-7);
		different += out[i] != sinf(in[i]);
	}
#ifdef __x86_64__
	cr_assert_gt(different, 0, "the vector sine, which rounds differently, was not used");
#endif
}

SHARED(
	padded_type, struct padded {
		char a;
		struct {
			int32_t b;
			char c;
		} inner[2];
		double unset;
	};);

Test(cpu, padding_and_unset_fields_are_zero)
{
	struct transform *transform = fixture_load(
		padded_type, TEXT(void transform(const struct padded *in, struct padded *out) {
			memcpy(out, in, offsetof(struct padded, unset));
		}));
	static struct padded in[3];
	static struct padded expected[3];
	memset(in, 1, sizeof(in));
	for (size_t i = 0; i < 3; i++) {
		expected[i].a = expected[i].inner[0].c = expected[i].inner[1].c = 1;
		expected[i].inner[0].b = expected[i].inner[1].b = 0x01010101;
	}
	check_any_alignment(transform, in, expected, 3);
}

Test(cpu, a_filter_marks_and_compacts)
{
	struct transform *transform =
		fixture_load("", TEXT(
					 bool transform(const int *in, long *out, const int *p) {
						 *out = -*in;
						 return *in % *p;
					 } void defaults(int *p) { *p = 3; }));
	cr_assert_eq(transform->form, TRANSFORM_FILTER);
	static int in[3000];
	static long out[ARRAY_LENGTH(in)];
	static uint8_t keep[ARRAY_LENGTH(in)];
	for (size_t i = 0; i < ARRAY_LENGTH(in); i++)
		in[i] = (int)i + 1;
	transform->steps[0].code->run(in, out, keep, ARRAY_LENGTH(in), transform->params, 0);
	cr_assert_eq(transform->steps[0].code->compact(out, out, keep, 0), 0);
	cr_assert_eq(transform->steps[0].code->compact(out, out, keep, 2), 2);
	cr_assert_eq(transform->steps[0].code->compact(out, out, keep, ARRAY_LENGTH(in)), 2000);
	for (long i = 0; i < 2000; i++)
		cr_assert_eq(out[i], -(i + i / 2 + 1));
}

Test(cpu, the_element_form_fills_in_row_order)
{
	struct transform *transform =
		fixture_load("struct output { short v[2][3]; };",
			     "short element(const int *in, uint32_t i) { return *in + i; }");
	cr_assert_eq(transform->form, TRANSFORM_ELEMENT);
	check_any_alignment(transform, (int[]){10, 20},
			    (short[]){10, 11, 12, 13, 14, 15, 20, 21, 22, 23, 24, 25}, 2);
}

Test(cpu, a_record_may_be_larger_than_the_stack)
{
	enum {
		LENGTH = 3 << 20
	};
	struct transform *transform =
		fixture_load("struct big { uint32_t v[3 << 20]; };",
			     TEXT(void transform(const struct big *in, struct big *out) {
				     out->v[0] = in->v[(3 << 20) - 1];
			     }));
	uint32_t *in = memory_alloc(LENGTH, sizeof(*in));
	uint32_t *expected = memory_alloc(LENGTH, sizeof(*in));
	in[LENGTH - 1] = expected[0] = 77;
	check_any_alignment(transform, in, expected, 1);
	free(expected);
	free(in);
}

struct call {
	const struct transform *transform;
	int in[2];
	int out;
};

static void call_transform(void *argument)
{
	struct call *call = argument;
	call->transform->steps[0].code->run(call->in, &call->out, NULL, 1, NULL, 0);
}

static void check_faults(void)
{
	struct call call = {
		.transform = fixture_load("", TEXT(void transform(const int(*in)[2], int *out) {
						  int x = (*in)[1];
						  switch ((*in)[0]) {
						  case 0:
							  *out = 1 / x;
							  break;
						  case 1:
							  *(int *)0 = 1;
							  break;
						  case 2:
							  while (x != 1)
								  x *= 2;
							  break;
						  case 3:
							  assert(x);
							  break;
						  default:
							  *out = x + INT_MAX + 1 > x;
						  }
					  }))};
	guard_thread_init(40 * NS_PER_MS);
	enum guard_result results[5];
	for (int i = 0; i < 5; i++) {
		call.in[0] = i;
		results[i] = guard_run(call_transform, &call);
	}
	guard_thread_finish();
#ifdef __x86_64__
	cr_assert_eq(results[0], GUARD_ARITHMETIC);
#else
	cr_assert_eq(results[0], GUARD_TRAP);
#endif
	cr_assert_eq(results[1], GUARD_BAD_ACCESS);
	cr_assert_eq(results[2], GUARD_TIMEOUT);
	cr_assert_eq(results[3], GUARD_TRAP);
	cr_assert(results[4] == GUARD_OK && call.out == 0, "signed overflow wraps");
}

Test(cpu, faults_are_not_optimised_away)
{
	check_faults();
}

Test(cpu, faults_are_not_optimised_away_by_clang)
{
	fixture_use_compiler("clang");
	check_faults();
}

Test(cpu, defaults_runs_under_the_guard)
{
	const char *entry = "void transform(const int *in, int *out, const int *p) {}";
	fixture_settings.timeout = 40 * NS_PER_MS;
	cr_assert_str_eq(fixture_refuse(entry, "void defaults(int *p) { for (;;); }"),
			 "user.c: defaults ran longer than transform.timeout");
	const char *text = fixture_refuse(entry, "void defaults(int *p) { *(int *)0 = 1; }");
	assert_contains(text, "defaults crashed");
}
