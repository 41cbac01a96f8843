#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/file_options.h"
#include "cli/progress.h"
#include "io/file/conveyor.h"
#include "io/file/sink.h"

/* Starting CUDA takes about a second, which the GPU has to win back. */
#define WORTH_GPU_SECONDS 2.0
/* A trial shorter than this measures little but the waking of threads. */
#define LEAST_TRIAL (2 * NS_PER_MS)

struct run {
	struct settings on_cpu;
	struct runner *cpu;   /* Starts at once, and owns the layouts. */
	struct runner *other; /* On the GPU; or NULL. */
	atomic_bool cancel;
	struct reader *reader;
	struct recorder *recorder;
	struct conveyor *conveyor;
	struct progress progress;
};

static void on_progress(void *context, struct conveyor_totals totals)
{
	struct run *run = context;
	progress_update(&run->progress, totals.records, reader_progress(run->reader));
}

static int open_files(struct run *run, const struct cli *cli, struct error *error)
{
	const struct engine *engine = runner_engine(run->cpu);
	const struct transform *transform = engine_transform(engine);
	const char *in = cli->arguments[0];
	const char *out = cli->arguments[1];
	struct read_options options;
	enum format format = FORMAT_AUTO;
	int rc = file_options_read(cli, &options, error);
	options.cancel = &run->cancel;
	if (rc == 0)
		rc = file_options_write(cli, &format, error);
	if (rc == 0)
		rc = sink_check_distinct(in, out, error);
	if (rc == 0)
		rc = reader_open(in, transform->in_layout, &options, &run->reader, error);
	if (rc == 0)
		rc = recorder_open(out, transform->out_layout, format, &run->recorder, error);
	if (rc != 0)
		return rc;
	progress_start(&run->progress, !recorder_is_terminal(run->recorder));
	const struct conveyor_config config = {
		.reader = run->reader,
		.cancel = &run->cancel,
		.recorder = run->recorder,
		.transform = transform,
		.batch_records = engine_batch_records(engine),
		.on_progress = on_progress,
		.context = run,
	};
	return conveyor_create(&config, &run->conveyor, error);
}

/* A GPU cannot make reading faster, so it pays only where the CPU would lag well behind that. One
 * back end does the whole file, since the two may differ in the last bit of a sine. */
static bool gpu_would_pay(struct run *run)
{
	struct conveyor_trial trial = conveyor_try(run->conveyor, run->cpu);
	if (trial.transform_ns < LEAST_TRIAL || trial.transform_ns <= trial.read_ns)
		return false;
	double lag = clock_seconds(trial.transform_ns - trial.read_ns);
	return trial.share <= 0 || lag / trial.share > WORTH_GPU_SECONDS;
}

static int choose_backend(struct run *run, const struct settings *settings, struct error *error)
{
	enum backend_choice choice = settings->engine.backend;
	if (choice == BACKEND_CPU || (choice == BACKEND_AUTO && !gpu_would_pay(run)))
		return 0;
	int rc = runner_create(settings, &run->other, error);
	if (rc != 0)
		return rc;
	if (engine_stats(runner_engine(run->other))->on_gpu)
		return transform_check_compatible(engine_transform(runner_engine(run->cpu)),
						  engine_transform(runner_engine(run->other)),
						  error);
	runner_destroy(run->other);
	run->other = NULL;
	return 0;
}

static int convey(struct run *run, struct error *error)
{
	struct runner *runner = run->other != NULL ? run->other : run->cpu;
	struct conveyor_totals totals;
	int rc = conveyor_run(run->conveyor, runner, &totals, error);
	if (rc == 0)
		rc = recorder_commit(run->recorder, error);
	double seconds = progress_finish(&run->progress);
	const struct engine_stats *stats = engine_stats(runner_engine(runner));
	log_debug("the CPU transformed %" PRIu64 " records",
		  engine_stats(runner_engine(run->cpu))->records);
	if (rc == 0)
		log_info("%" PRIu64 " records in, %" PRIu64
			 " out, in %.2f s (%s records/s) on %s (%s)%s",
			 totals.records, totals.results, seconds,
			 text_count((double)totals.records / seconds).text, stats->backend,
			 stats->description,
			 file_options_skipped(reader_empty_rows(run->reader)).text);
	return rc;
}

static enum exit_status run_files(const struct cli *cli)
{
	struct run run = {.on_cpu = cli->settings};
	run.on_cpu.engine.backend = BACKEND_CPU;
	struct error error;
	int rc = runner_create(&run.on_cpu, &run.cpu, &error);
	if (rc == 0)
		rc = open_files(&run, cli, &error);
	if (rc == 0)
		rc = choose_backend(&run, &cli->settings, &error);
	if (rc == 0)
		rc = convey(&run, &error);
	enum exit_status status = rc == 0 ? STATUS_DONE : file_options_fail(rc, &error);
	bool gpu_failed = run.other != NULL && engine_stats(runner_engine(run.other))->gpu_failed;
	recorder_close(run.recorder);
	if (gpu_failed)
		_exit(STATUS_FAILED);
	conveyor_destroy(run.conveyor);
	reader_close(run.reader);
	runner_destroy(run.other);
	runner_destroy(run.cpu);
	return status;
}

const struct cli_command command_run_files = {
	.name = "run",
	.arguments = "IN OUT",
	.min_arguments = 2,
	.max_arguments = 2,
	.summary = "Transform a file, without a daemon",
	.details =
		"IN and OUT are raw records, .npy or .csv. - is a pipe of raw records, or named\n"
		"fields on a terminal. OUT appears only when it is complete. With\n"
		"engine.backend = auto, the GPU is started only if it would save time.",
	.examples = "structpipe run particles.npy points.npy\n"
		    "structpipe run -c imu.conf log.csv out.csv --column gyro=Gyroscope\n"
		    "zcat in.bin.gz | structpipe run - - --output-format csv | head",
	.options = {READ_OPTIONS, WRITE_OPTIONS},
	.run = run_files,
};
