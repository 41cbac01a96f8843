#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/file_options.h"
#include "cli/progress.h"
#include "cli/run_outputs.h"
#include "flow/step_log.h"
#include "io/file/file_input.h"

/* Starting CUDA takes about a second, which the GPU has to win back. */
#define WORTH_GPU_SECONDS 2.0
/* A trial shorter than this measures little but the waking of threads. */
#define LEAST_TRIAL (2 * NS_PER_MS)
#define MAX_CHUNK_BYTES (16 * MIB) /* A chunk is a batch, unless that is larger. */

struct run {
	uv_loop_t loop;
	const struct cli *cli;
	struct settings on_cpu;
	struct engine *cpu; /* Starts at once, and owns the layouts. */
	struct engine *gpu; /* Or NULL. */
	atomic_bool cancel;
	struct reader *reader;
	struct file_input *input;
	struct run_outputs outputs;
	struct progress_bar progress;
	struct flow *flow;
	int rc; /* The flow's, once it has ended. */
	struct error error;
};

static int open_engine(struct run *run, const struct settings *settings, struct engine **engine)
{
	struct transform *transform = NULL;
	if (transform_load(&settings->transform, &transform, &run->error) != 0)
		return -EINVAL;
	const struct engine_config config = {&run->loop, settings, false};
	int rc = engine_create(&config, transform, engine, &run->error);
	if (rc == 0)
		engine_hurry(*engine);
	return rc;
}

/* With auto, not getting one is no failure. */
static int open_gpu(struct run *run)
{
	int rc = open_engine(run, &run->cli->settings, &run->gpu);
	if (rc != 0)
		return rc;
	if (engine_stats(run->gpu)->on_gpu)
		return transform_check_compatible(engine_transform(run->cpu),
						  engine_transform(run->gpu), &run->error);
	engine_destroy(run->gpu);
	run->gpu = NULL;
	return 0;
}

/* A GPU cannot make reading faster, so it pays only where the CPU would lag well behind that. */
static bool gpu_would_pay(const struct file_trial *trial)
{
	if (trial->transform_ns < LEAST_TRIAL || trial->transform_ns <= trial->read_ns)
		return false;
	double lag = clock_seconds(trial->transform_ns - trial->read_ns);
	return trial->share <= 0 || lag / trial->share > WORTH_GPU_SECONDS;
}

/* One back end does the whole file, since the two may differ in the last bit of a sine. So for
 * the GPU, the CPU's flow ends with nothing written. */
static bool on_trial(void *context, const struct file_trial *trial)
{
	struct run *run = context;
	int rc = gpu_would_pay(trial) ? open_gpu(run) : 0;
	if (rc == 0 && run->gpu == NULL)
		return true;
	flow_fail(run->flow, rc, &run->error);
	return false;
}

static void on_progress(void *context, uint64_t records)
{
	struct run *run = context;
	progress_update(&run->progress, records, reader_progress(run->reader));
}

static int open_files(struct run *run)
{
	const struct cli *cli = run->cli;
	const struct engine_settings *settings = &cli->settings.engine;
	const struct transform *transform = engine_transform(run->cpu);
	struct error *error = &run->error;
	struct read_options options;
	int rc = file_options_read(cli, &options, error);
	options.cancel = &run->cancel;
	options.by_payload = plan_windows_messages(&transform->plan);
	if (rc == 0)
		rc = sequence_check(&cli->settings.input.sequence, transform->in_layout, error);
	if (rc == 0)
		rc = run_outputs_parse(&run->outputs, cli, error);
	if (rc == 0)
		rc = reader_open(cli->arguments[0], transform->in_layout, &options, &run->reader,
				 error);
	if (rc == 0)
		rc = run_outputs_open(&run->outputs, transform, error);
	if (rc != 0)
		return rc;
	bool to_terminal = false;
	for (size_t i = 0; i < run->outputs.count; i++)
		to_terminal |= recorder_is_terminal(run->outputs.items[i].recorder);
	progress_start(&run->progress, !to_terminal);
	size_t parts = howmany(settings->batch_size, MAX_CHUNK_BYTES);
	const struct file_input_config config = {
		.loop = &run->loop,
		.reader = run->reader,
		.cancel = &run->cancel,
		.record_size = transform->in_size,
		.chunk_records = MAX(1, engine_batch_records(run->cpu) / parts),
		.on_progress = on_progress,
		.on_trial = settings->backend == BACKEND_AUTO ? on_trial : NULL,
		.context = run,
	};
	return file_input_create(&config, &run->input, error);
}

static void on_flow_ended(void *context, int rc, const struct error *error)
{
	struct run *run = context;
	run->rc = rc;
	run->error = *error;
	uv_stop(&run->loop);
}

static void on_engine_stopped(void *loop)
{
	uv_stop(loop);
}

/* Runs a flow to its end, and leaves the engine stopped unless the GPU has failed. */
static int run_flow(struct run *run, struct engine *engine, struct flow_state *state)
{
	run->flow = flow_create(&(struct flow_config){&run->loop, &run->on_cpu, engine, NULL,
						      on_flow_ended, run, NULL});
	run_outputs_add(&run->outputs, run->flow);
	file_input_start(run->input, run->flow);
	uv_run(&run->loop, UV_RUN_DEFAULT);
	flow_state(run->flow, state);
	flow_close(run->flow);
	if (!engine_stats(engine)->gpu_failed) {
		engine_stop(engine, on_engine_stopped, &run->loop);
		uv_run(&run->loop, UV_RUN_DEFAULT);
	}
	/* It may have failed meanwhile. */
	if (!engine_stats(engine)->gpu_failed)
		flow_destroy(run->flow);
	return run->rc;
}

static struct short_text spell_incomplete(const struct flow_state *state)
{
	struct short_text text = {""};
	uint64_t records = state->outputs[0].counters.dropped[DROP_INCOMPLETE_GROUP];
	if (records > 0)
		snprintf(text.text, sizeof(text.text),
			 ", %" PRIu64 " dropped as an incomplete group", records);
	return text;
}

static int transform_files(struct run *run)
{
	struct flow_state state = {0};
	int rc = run->gpu == NULL ? run_flow(run, run->cpu, &state) : 0;
	if (rc == 0 && run->gpu != NULL)
		rc = run_flow(run, run->gpu, &state);
	int reading = rc == 0 ? file_input_check(run->input, &run->error) : rc;
	/* A capture is often cut by stopping it, and its whole packets are still good. */
	rc = reading == 0 || reading == -ENODATA ? run_outputs_commit(&run->outputs, &run->error)
						 : reading;
	double seconds = progress_finish(&run->progress);
	const struct engine *engine = run->gpu != NULL ? run->gpu : run->cpu;
	const struct engine_stats *stats = engine_stats(engine);
	struct short_text drops = step_log_spell_drops(engine);
	log_debug("the CPU transformed %" PRIu64 " records", engine_stats(run->cpu)->records);
	if (rc == 0)
		log_info("%" PRIu64 " records in, %" PRIu64
			 " out%s%s%s, in %.2f s (%s records/s) on %s (%s)%s",
			 state.counters.records, state.outputs[0].counters.records,
			 spell_incomplete(&state).text, drops.text[0] != '\0' ? ", " : "",
			 drops.text, seconds,
			 text_count((double)state.counters.records / seconds).text, stats->backend,
			 stats->description,
			 file_options_skipped(reader_empty_rows(run->reader)).text);
	return rc != 0 ? rc : reading;
}

static enum exit_status run_files(const struct cli *cli)
{
	/* A write to a pipe waits for its reader, which may be waiting for another of our pipes. So
	 * each output has a thread, and so has engine.verify. */
	handle_size_thread_pool(1 + cli_option_all(cli, "output")->count +
				cli->settings.engine.verify);
	struct run run = {.cli = cli, .on_cpu = cli->settings};
	run.on_cpu.engine.backend = BACKEND_CPU;
	/* Results of four chunks, or of two large or many small ones, and as much for each output.
	 */
	run.on_cpu.engine.buffer =
		MIN(3 * cli->settings.engine.batch_size, MAX_CHUNK_BYTES) + 256 * KIB;
	REQUIRE(uv_loop_init(&run.loop) == 0);
	int rc = open_engine(&run, &run.on_cpu, &run.cpu);
	if (rc == 0)
		rc = open_files(&run);
	if (rc == 0 && cli->settings.engine.backend == BACKEND_CUDA)
		rc = open_gpu(&run);
	if (rc == 0)
		rc = transform_files(&run);
	enum exit_status status = rc == 0 ? STATUS_DONE : file_options_fail(rc, &run.error);
	/* Other threads may be stuck in the driver. */
	if (run.gpu != NULL && engine_stats(run.gpu)->gpu_failed) {
		sink_remove_unfinished();
		_exit(STATUS_FAILED);
	}
	file_input_destroy(run.input);
	reader_close(run.reader);
	engine_destroy(run.gpu);
	engine_destroy(run.cpu);
	handle_finish_loop(&run.loop);
	run_outputs_close(&run.outputs);
	return status;
}

const struct cli_command command_run_files = {
	.name = "run",
	.arguments = "IN OUT",
	.min_arguments = 2,
	.max_arguments = 2,
	.summary = "Transform a file, without a daemon",
	.details =
		"IN and OUT are raw records, .npy or .csv; IN may be a .pcap or .pcapng capture.\n"
		"- is a pipe of raw records, or named fields on a terminal.\n"
		"OUT appears only when it is complete. With engine.backend = auto, the GPU is\n"
		"started only if it would save time.",
	.examples = "structpipe run particles.npy points.npy\n"
		    "structpipe run -c imu.conf log.csv out.csv --column gyro=Gyroscope\n"
		    "zcat in.bin.gz | structpipe run - - --output-format csv | head",
	.options = {READ_OPTIONS,
		    WRITE_OPTIONS,
		    {"output", "NAME=FILE", "also write the records of [output.NAME]; may repeat"}},
	.run = run_files,
};
