/* The test plays a GPU: it fills a sample itself, rightly or wrongly. */
#include <math.h>

#include "../transform/fixture.h"
#include "base/memory.h"
#include "engine/verifier.h"

#define COUNT 50

static const char types[] = TEXT(
	struct result {
		int32_t id;
		float v[2];
	};
	struct params { int32_t add; };);
#define ARGUMENTS "(const int32_t *in, struct result *out, const struct params *p)"
static const char exact[] =
	"void transform" ARGUMENTS "{ out->id = *in + p->add; out->v[1] = *in; }";
static const char approximate[] =
	"void transform" ARGUMENTS "{ out->id = *in; out->v[1] = sinf(*in); }";
static const char keeps_odd[] =
	"bool transform" ARGUMENTS "{ out->id = *in; out->v[1] = *in; return *in % 2; }";

static int32_t in[COUNT];
static uint8_t keep[COUNT];
static struct result {
	int32_t id;
	float v[2];
} out[COUNT];

static uv_loop_t loop;
static struct version version;
static struct verifier_stats stats;
static struct verifier verifier;
static const int32_t *own_params;

static void release(void *context UNUSED, struct version *released)
{
	released->users--;
}

static void set_up(void)
{
	fixture_init();
	cr_assert_eq(uv_loop_init(&loop), 0);
	verifier = (struct verifier){.loop = &loop, .stats = &stats, .release = release};
	for (int i = 0; i < COUNT; i++) {
		in[i] = i;
		out[i] = (struct result){i, {0, (float)i}};
	}
}

static void tear_down(void)
{
	cr_assert_eq(uv_loop_close(&loop), 0);
	fixture_finish();
}

TestSuite(verifier, .init = set_up, .fini = tear_down, .timeout = 120);

static void load(const char *code)
{
	version.transform = fixture_load(types, code);
	version.params = version.transform->params;
}

/* Returns whether the sample differed. A new serial number is a new load, which is always due. */
static bool differs(void)
{
	uint64_t before = stats.mismatches;
	version.serial++;
	struct gpu_sample *sample = verifier_begin(&verifier, &version);
	cr_assert_eq(version.users, 1);
	cr_assert_geq(sample->most, COUNT);
	sample->count = COUNT;
	memcpy(sample->in, in, sizeof(in));
	memcpy(sample->out, out, sizeof(out));
	memcpy(sample->keep, keep, sizeof(keep));
	if (own_params != NULL)
		sample->params = memcpy(memory_alloc(1, sizeof(*own_params)), own_params,
					sizeof(*own_params));
	verifier_check(sample);
	uv_run(&loop, UV_RUN_DEFAULT);
	cr_assert_eq(version.users, 0);
	return stats.mismatches > before;
}

Test(verifier, right_results_pass_and_the_next_sample_waits)
{
	load(exact);
	cr_assert_not(differs());
	cr_assert_gt(stats.records, 0);
	cr_assert_null(verifier_begin(&verifier, &version));
	verifier.due = uv_now(&loop);
	struct gpu_sample *sample = verifier_begin(&verifier, &version);
	cr_assert_not_null(sample);
	verifier_check(sample);
	uv_run(&loop, UV_RUN_DEFAULT);
}

Test(verifier, a_last_bit_counts_in_exact_code_and_is_named)
{
	load(exact);
	out[2].v[1] = nextafterf(2, 3);
	cr_assert(differs());
	cr_assert_str_eq(stats.latest, "out.v[1] is 2.00000024 on the GPU and 2 on the CPU");
}

Test(verifier, rounding_passes_in_code_that_approximates)
{
	load(approximate);
	for (int i = 0; i < COUNT; i++)
		out[i] = (struct result){i + 1, {0, (float)sin(i) + 1e-6F}};
	cr_assert_not(differs());
	for (int i = 0; i < COUNT; i++)
		out[i].v[1] += 0.01F;
	cr_assert(differs());
	for (int i = 0; i < COUNT; i++)
		out[i].v[1] = NAN;
	cr_assert(differs());
}

Test(verifier, a_jobs_own_parameters_count)
{
	load(exact);
	const int32_t add = 7;
	own_params = &add;
	cr_assert(differs());
	for (int i = 0; i < COUNT; i++)
		out[i].id += add;
	cr_assert_not(differs());
}

Test(verifier, only_the_results_that_a_filter_keeps_count)
{
	load(keeps_odd);
	for (int i = 0; i < COUNT; i++) {
		keep[i] = i % 2;
		out[i].id = i % 2 ? i : -1;
	}
	cr_assert_not(differs());
	memset(keep, 1, sizeof(keep));
	cr_assert(differs());
	cr_assert_str_eq(stats.latest, "the GPU keeps a record that the CPU drops");
}

Test(verifier, a_crash_on_the_cpu_is_a_difference)
{
	load("void transform" ARGUMENTS "{ out->id = *in / p->add; }");
	cr_assert(differs());
	assert_contains(stats.latest, "divided by zero");
}
