#include <stdlib.h>

#include "../transform/fixture.h"
#include "base/clock.h"
#include "base/memory.h"
#include "engine/engine.h"

#define JOBS 200
#define MOST_RECORDS 50
#define BATCH_RECORDS 7

static const char types[] = "#include <stdbool.h>\n#include <stdint.h>\n" TEXT(
	struct number { uint32_t value; }; struct params { uint32_t add; };);
#define ARGUMENTS "(const struct number *in, struct number *out, const struct params *p)"
static const char adds[] = "void transform" ARGUMENTS "{ out->value = in->value + p->add; }";
static const char doubles[] = "void transform" ARGUMENTS "{ out->value = 2 * in->value + p->add; }";
static const char keeps_thirds[] =
	"bool transform" ARGUMENTS "{ *out = *in; return in->value % 3 == 0; }";

static struct task {
	struct job job;
	uint32_t in[MOST_RECORDS], out[MOST_RECORDS], add;
} tasks[JOBS];

static uv_loop_t loop;
static struct settings settings;
static struct engine *engine;
static size_t submitted, done;

static void set_up(void)
{
	fixture_init();
	cr_assert_eq(uv_loop_init(&loop), 0);
	settings.transform = fixture_settings;
	settings.engine = (struct engine_settings){
		.backend = BACKEND_CPU,
		.threads = 3,
		.batch_size = BATCH_RECORDS * sizeof(uint32_t),
	};
}

static void on_stopped(void *context UNUSED)
{
	engine_destroy(engine);
	engine = NULL;
}

TestSuite(engine, .init = set_up, .fini = fixture_finish, .timeout = 120);

static struct transform *compile(const char *code)
{
	char *text = memory_printf("%s\n%s\n", types, code);
	fixture_write_text("user.c", text);
	free(text);
	struct transform *transform = NULL;
	cr_assert_eq(transform_load(&fixture_settings, &transform, &fixture_error), 0, "%s",
		     fixture_error.text);
	return transform;
}

static void on_done(void *context UNUSED, struct job *job)
{
	cr_assert_eq(job, &tasks[done].job, "job %zu is out of order", done);
	done++;
}

static void start(const char *code)
{
	const struct engine_config config = {&loop, &settings, true};
	cr_assert_eq(engine_create(&config, compile(code), &engine, &fixture_error), 0);
}

/* Record i of job n is 1000 n + i. An add of 0 leaves the job without parameters. */
static struct job *make_job(size_t count, uint32_t add)
{
	struct task *task = &tasks[submitted];
	for (size_t i = 0; i < count; i++)
		task->in[i] = (uint32_t)(1000 * submitted + i);
	task->add = add;
	task->job = (struct job){task->in, count, &task->add, add > 0 ? sizeof(add) : 0,
				 .results[0].data = task->out};
	submitted++;
	return &task->job;
}

static void submit(size_t count, uint32_t add)
{
	engine_submit(engine, make_job(count, add), on_done, NULL);
}

static void await_jobs(void)
{
	engine_flush(engine);
	while (done < submitted)
		uv_run(&loop, UV_RUN_ONCE);
}

static void close_cleanly(size_t callbacks)
{
	engine_stop(engine, on_stopped, NULL);
	cr_assert_eq(uv_run(&loop, UV_RUN_DEFAULT), 0);
	cr_assert_null(engine);
	cr_assert_eq(uv_loop_close(&loop), 0);
	cr_assert_eq(done, callbacks);
}

static void check_results(size_t first, size_t end, uint32_t factor)
{
	for (size_t n = first; n < end; n++) {
		const struct task *task = &tasks[n];
		cr_assert(task->job.fault == 0 && task->job.results[0].count == task->job.count);
		for (size_t i = 0; i < MOST_RECORDS; i++)
			cr_assert_eq(task->out[i],
				     i < task->job.count ? factor * (1000 * n + i) + task->add : 0,
				     "job %zu, record %zu", n, i);
	}
}

Test(engine, jobs_of_any_size_come_back_in_order_with_their_own_parameters)
{
	start(adds);
	size_t records = 0;
	for (uint32_t n = 0; n < JOBS; n++) {
		size_t count = n % 4 == 0 ? 0 : n * 13 % MOST_RECORDS;
		submit(count, n % 3 == 0 ? 0 : n);
		records += count;
	}
	cr_assert_eq(done, 0);
	await_jobs();
	check_results(0, JOBS, 1);
	cr_assert_eq(engine_stats(engine)->records, records);
	cr_assert_eq(engine_stats(engine)->batches, howmany(records, BATCH_RECORDS));
	close_cleanly(JOBS);
}

Test(engine, a_filter_is_compacted_across_batches)
{
	start(keeps_thirds);
	for (size_t n = 0; n < JOBS; n++)
		submit(n % MOST_RECORDS, 0);
	await_jobs();
	for (const struct task *task = tasks; task < tasks + JOBS; task++) {
		size_t kept = 0;
		for (size_t i = 0; i < task->job.count; i++) {
			if (task->in[i] % 3 == 0)
				cr_assert_eq(task->out[kept++], task->in[i]);
		}
		cr_assert_eq(task->job.results[0].count, kept);
	}
	close_cleanly(JOBS);
}

Test(engine, a_job_keeps_the_version_that_it_was_submitted_to)
{
	start(adds);
	struct version *version = NULL;
	cr_assert_eq(engine_prepare(engine, compile(doubles), &version, &fixture_error), 0);
	/* The change falls inside what would be one batch. */
	for (uint32_t n = 0; n < 20; n++) {
		if (n == 10)
			engine_adopt(engine, version);
		submit(BATCH_RECORDS + 1, n % 2);
	}
	await_jobs();
	check_results(0, 10, 1);
	check_results(10, 20, 2);
	close_cleanly(20);
}

Test(engine, max_delay_holds_back_only_a_partial_batch)
{
	settings.engine.max_delay = 3600 * NS_PER_S;
	start(adds);
	submit(BATCH_RECORDS - 1, 0);
	engine_flush(engine);
	cr_assert_eq(engine_stats(engine)->batches_in_flight, 0);
	submit(1, 0);
	await_jobs();

	submit(1, 0);
	engine_flush_now(engine);
	await_jobs();
	submit(1, 0);
	engine_flush(engine);
	cr_assert_eq(engine_stats(engine)->batches_in_flight, 0);
	engine_hurry(engine);
	await_jobs();
	check_results(0, 4, 1);
	cr_assert_eq(engine_stats(engine)->batches, 3);
	close_cleanly(4);
}

Test(engine, an_automatic_delay_holds_nothing_back)
{
	settings.engine.max_delay = SETTING_AUTO_DURATION;
	start(adds);
	submit(1, 0);
	engine_flush(engine);
	cr_assert_eq(engine_stats(engine)->batches_in_flight, 1);
	await_jobs();
	close_cleanly(1);
}

static bool starts_at_once(void)
{
	submit(1, 0);
	engine_flush(engine);
	bool started = engine_stats(engine)->batches_in_flight > 0;
	await_jobs();
	return started;
}

Test(engine, an_automatic_delay_waits_only_in_a_flood)
{
	settings.engine.max_delay = SETTING_AUTO_DURATION;
	start(adds);
	engine_expect_flood(engine, true);
	/* On a busy machine, the wait may be over before the flush. */
	while (starts_at_once())
		cr_assert_lt(submitted, 100);
	engine_expect_flood(engine, false);
	cr_assert(starts_at_once());
	engine_hurry(engine);
	engine_expect_flood(engine, true);
	cr_assert(starts_at_once());
	check_results(0, submitted, 1);
	close_cleanly(submitted);
}

Test(engine, a_flood_leaves_a_chosen_delay_alone)
{
	start(adds);
	engine_expect_flood(engine, true);
	cr_assert(starts_at_once());
	close_cleanly(1);
}

Test(engine, stopping_forgets_unfinished_jobs)
{
	start(adds);
	for (size_t n = 0; n < JOBS; n++)
		submit(MOST_RECORDS, 0);
	engine_flush(engine);
	cr_assert_gt(engine_stats(engine)->batches_in_flight, 0);
	close_cleanly(0);
}
