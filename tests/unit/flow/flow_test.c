#include "../transform/fixture.h"
#include "base/handle.h"
#include "transports.h"

#define CHUNKS 3000
#define POISON 5000

/* Triples the odd records, and leaves the even ones out. */
static const char code[] =
	TEXT(bool transform(const uint32_t *in, uint32_t *out, const uint32_t *poison) {
		assert(*poison == 0 || *in != *poison);
		*out = 3 * *in;
		return *in % 2;
	});

static uv_loop_t loop;
static struct settings settings;
static struct engine *engine;
static struct flow *flow;
static struct generator generator = {.chunks = CHUNKS};
static struct discarder outputs[2] = {{.from = SOURCE_RESULTS}, {.from = SOURCE_RESULTS}};
static struct flow_state state;
static int ends, end_rc;
static struct error end_error;

static void on_ended(void *context UNUSED, int rc, const struct error *error)
{
	ends++;
	end_rc = rc;
	end_error = *error;
}

static void start(size_t buffer, uint32_t poison)
{
	cr_assert_eq(uv_loop_init(&loop), 0);
	settings.transform = fixture_settings;
	settings.engine = (struct engine_settings){
		.backend = BACKEND_CPU, .threads = 3, .batch_size = 28, .buffer = buffer};
	fixture_write_text("user.c", code);
	struct transform *transform = NULL;
	cr_assert_eq(transform_load(&fixture_settings, &transform, &fixture_error), 0);
	memcpy(transform->params, &poison, sizeof(poison));
	cr_assert_eq(engine_create(&(struct engine_config){.loop = &loop, .settings = &settings},
				   transform, &engine, &fixture_error),
		     0);
	flow = generator.flow = flow_create(&(struct flow_config){
		.loop = &loop, .settings = &settings, .engine = engine, .ended = on_ended});
	for (size_t i = 0; i < ARRAY_LENGTH(outputs); i++) {
		settings.outputs[i].from = outputs[i].from;
		flow_add_output(flow, discarder_open(&outputs[i]), &settings.outputs[i]);
	}
	flow_start(flow, generator_open(&generator));
}

/* One turn of the loop, after which every output's records must add up. */
static void turn(void)
{
	uv_run(&loop, UV_RUN_NOWAIT);
	flow_state(flow, &state);
	for (size_t i = 0; i < state.output_count; i++) {
		const struct output_counters *counters = &state.outputs[i].counters;
		if (generator.records != counters->records + counters->records_filtered +
						 counters_dropped(counters) +
						 state.outputs[i].held_records)
			cr_assert_fail("the records of output %zu do not add up", i);
	}
}

static int drain(uint64_t timeout)
{
	flow_drain(flow, timeout);
	while (ends == 0)
		turn();
	return end_rc;
}

static void on_engine_stopped(void *context UNUSED)
{
	flow_destroy(flow);
	engine_destroy(engine);
}

static void stop(void)
{
	flow_close(flow);
	engine_stop(engine, on_engine_stopped, NULL);
	handle_finish_loop(&loop);
	cr_assert_eq(ends, 1);
	cr_assert_eq(generator.settled, generator.read);
	cr_assert(generator.destroyed && outputs[0].destroyed && outputs[1].destroyed);
}

/* Of what an output gets, if the records from gap up to gap_end go missing. */
static uint64_t expected_digest(enum output_source from, uint32_t gap, uint32_t gap_end)
{
	uint64_t digest = 0;
	for (uint32_t record = 0; record < generator.records; record++) {
		if (from == SOURCE_INPUT)
			digest = digest_add(digest, record);
		else if (record % 2 == 1 && (record < gap || record >= gap_end))
			digest = digest_add(digest, 3 * record);
	}
	return digest;
}

FIXTURE_SUITE(flow);

Test(flow, gives_each_output_its_records_in_order)
{
	outputs[1].from = SOURCE_INPUT;
	start(MIB, 0);
	cr_assert_eq(drain(FLOW_NO_DEADLINE), 0);
	cr_assert_eq(generator.records, CHUNKS / 10 * 45);
	for (size_t i = 0; i < 2; i++) {
		cr_assert_eq(outputs[i].chunks, CHUNKS);
		cr_assert_eq(outputs[i].digest, expected_digest(outputs[i].from, 0, 0));
	}
	cr_assert_eq(state.outputs[0].counters.records_filtered, generator.records / 2);
	cr_assert_eq(state.held_bytes, 0);
	stop();
}

Test(flow, lets_one_output_run_ahead_of_a_stalled_one_by_the_buffer)
{
	outputs[0].answer = OUTCOME_AWAITS_ROOM;
	start(64 * KIB, 0);
	do
		turn();
	while (outputs[1].chunks < generator.read || state.held_bytes < 64 * KIB);
	size_t read = generator.read;
	for (int i = 0; i < 100; i++)
		turn();
	cr_assert_eq(generator.read, read);
	cr_assert_lt(state.held_bytes, 64 * KIB + 2 * sizeof(struct chunk));
	cr_assert_eq(generator.settled + outputs[0].chunks, 0);
	cr_assert_str_eq(state.outputs[0].awaiting, "a slow consumer");

	outputs[0].answer = OUTCOME_SENT;
	cr_assert_eq(drain(FLOW_NO_DEADLINE), 0);
	cr_assert_eq(outputs[0].digest, expected_digest(SOURCE_RESULTS, 0, 0));
	cr_assert_eq(outputs[1].digest, outputs[0].digest);
	stop();
}

Test(flow, counts_what_an_output_drops_and_spares_the_other)
{
	outputs[0].answer = OUTCOME_CONSUMER_FULL;
	start(4 * KIB, 0);
	cr_assert_eq(drain(FLOW_NO_DEADLINE), 0);
	cr_assert_eq(state.outputs[0].counters.dropped[DROP_CONSUMER_FULL], generator.records / 2);
	cr_assert_eq(counters_dropped(&state.outputs[1].counters), 0);
	cr_assert_eq(outputs[1].digest, expected_digest(SOURCE_RESULTS, 0, 0));
	stop();
}

Test(flow, tells_the_outputs_of_rejected_chunks)
{
	generator.rejects_every = 100;
	start(MIB, 0);
	cr_assert_eq(drain(FLOW_NO_DEADLINE), 0);
	cr_assert_eq(state.counters.rejected[REJECT_BAD_FRAME], CHUNKS / 100);
	cr_assert_eq(outputs[1].skipped, CHUNKS / 100);
	cr_assert_eq(outputs[1].digest, expected_digest(SOURCE_RESULTS, 0, 0));
	stop();
}

Test(flow, keeps_the_input_of_a_chunk_that_crashes_the_transform)
{
	outputs[1].from = SOURCE_INPUT;
	start(MIB, POISON);
	cr_assert_eq(drain(FLOW_NO_DEADLINE), 0);
	/* Ten chunks hold 45 records, and 5000 = 111 * 45 + 0 + 1 + 2 + 2. */
	cr_assert_eq(state.outputs[0].counters.dropped[DROP_TRANSFORM_FAULT], 3);
	cr_assert_eq(outputs[0].digest, expected_digest(SOURCE_RESULTS, POISON - 2, POISON + 1));
	cr_assert_eq(outputs[1].digest, expected_digest(SOURCE_INPUT, 0, 0));
	stop();
}

Test(flow, says_what_a_drain_left_with_a_stalled_output)
{
	outputs[0].answer = OUTCOME_AWAITS_CONSUMER;
	start(16 * MIB, 0);
	do
		turn();
	while (outputs[1].chunks < CHUNKS);
	cr_assert_eq(drain(0), -EIO);
	cr_assert_eq(outputs[0].given_up, generator.records / 2);
	cr_assert_eq(outputs[1].given_up, 0);
	stop();
}

Test(flow, ends_once_with_the_error_of_an_input_that_fails)
{
	generator.fails_at = 1000;
	start(MIB, 0);
	while (ends == 0)
		turn();
	cr_assert_eq(end_rc, -EIO);
	cr_assert_str_eq(end_error.text, "failed on demand");
	stop();
}
