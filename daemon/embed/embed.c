#include "embed/embed.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/log.h"
#include "base/memory.h"
#include "embed/summary.h"
#include "embed/whole_stream.h"

/* Under auto, the GPU starts once the CPU has taken, or is about to take, longer than that does. */
#define WORTH_STARTING_GPU (2 * NS_PER_S)
#define WORTH_USING_GPU (10 * NS_PER_MS)
#define TRIAL_SHARE 64

struct embedded {
	uv_loop_t loop;
	struct settings settings, on_cpu;
	struct engine *cpu; /* Owns the layouts. */
	struct engine *gpu; /* Or NULL. */
	bool has_tried_gpu;
	uint64_t cpu_ns;         /* In all calls. */
	double ns_per_record[2]; /* In the latest long call on the CPU, and on the GPU; or 0. */
	size_t tap;
	char *summary;
};

static int open_engine(struct embedded *self, const struct settings *settings,
		       struct engine **engine, struct error *error)
{
	struct transform *transform = NULL;
	if (transform_load(&settings->transform, &transform, error) != 0)
		return -EINVAL;
	int rc = engine_create(&(struct engine_config){&self->loop, settings, false}, transform,
			       engine, error);
	if (rc == 0)
		engine_hurry(*engine);
	return rc;
}

/* With auto, not getting one is no failure. */
static int open_gpu(struct embedded *self, struct error *error)
{
	self->has_tried_gpu = true;
	int rc = open_engine(self, &self->settings, &self->gpu, error);
	if (rc != 0)
		return rc;
	if (engine_stats(self->gpu)->on_gpu)
		return transform_check_compatible(engine_transform(self->cpu),
						  engine_transform(self->gpu), error);
	engine_destroy(self->gpu);
	self->gpu = NULL;
	return 0;
}

static int find_tap(struct embedded *self, const char *name, struct error *error)
{
	const struct output_settings *output = NULL;
	int rc = settings_require_output(&self->settings, name, &output, error);
	if (rc == 0 && output->from == SOURCE_INPUT)
		return error_set(error, EINVAL,
				 "[%s] takes the input itself, and no step's results",
				 output->section);
	if (rc == 0)
		self->tap = (size_t)(output->from - SOURCE_RESULTS);
	return rc;
}

int embed_open(const char *config, const char **overrides, const char *source, const char *output,
	       struct embedded **opened, struct error *error)
{
	struct settings_source from = {config, overrides, 0};
	while (overrides[from.override_count] != NULL)
		from.override_count++;
	struct embedded *self = memory_alloc(1, sizeof(*self));
	int rc = settings_load(&self->settings, &from, error);
	if (rc != 0) {
		free(self);
		return rc;
	}
	enum log_level level = self->settings.log_level;
	log_set_level(level == LOG_LEVEL_INFO ? LOG_LEVEL_WARNING : level);
	self->settings.transform.text = source != NULL ? memory_strdup(source) : NULL;
	self->on_cpu = self->settings;
	self->on_cpu.engine.backend = BACKEND_CPU;
	REQUIRE(uv_loop_init(&self->loop) == 0);
	if ((rc = find_tap(self, output, error)) == 0)
		rc = open_engine(self, &self->on_cpu, &self->cpu, error);
	if (rc == 0 && self->settings.engine.backend == BACKEND_CUDA)
		rc = open_gpu(self, error);
	if (rc != 0) {
		embed_close(self);
		return rc;
	}
	self->summary = summary_create(engine_transform(self->cpu), self->tap, &self->settings);
	*opened = self;
	return 0;
}

void embed_close(struct embedded *self)
{
	/* Other threads may be stuck in the driver, so all that they could touch stays. */
	if (self->gpu != NULL && engine_stats(self->gpu)->gpu_failed)
		return;
	whole_stream_stop(&self->loop, self->gpu);
	whole_stream_stop(&self->loop, self->cpu);
	engine_destroy(self->gpu);
	engine_destroy(self->cpu);
	handle_finish_loop(&self->loop);
	free(self->settings.transform.text);
	settings_finish(&self->settings);
	free(self->summary);
	free(self);
}

const char *embed_describe(const struct embedded *self)
{
	return self->summary;
}

size_t embed_room(const struct embedded *self, size_t count)
{
	return transform_most_results(engine_transform(self->cpu), self->tap, count);
}

static void forget_outcome(struct embed_call *call)
{
	free(call->grown);
	free(call->losses);
	call->grown = call->losses = NULL;
}

/* From the time that the first records take. */
static int estimate_cpu_time(struct embedded *self, struct embed_call *call, uint64_t *ns,
			     struct error *error)
{
	const size_t count = MIN(call->count / TRIAL_SHARE, 4 * engine_batch_records(self->cpu));
	if (count == 0)
		return 0;
	const uint64_t start = clock_now();
	int rc = whole_stream_run(&self->loop, self->cpu, self->tap, call, count, error);
	*ns = (clock_now() - start) * (call->count / count);
	forget_outcome(call);
	return rc;
}

int embed_run(struct embedded *self, struct embed_call *call, struct error *error)
{
	const enum backend_choice choice = self->settings.engine.backend;
	uint64_t expected = 0;
	int rc = 0;
	if (choice == BACKEND_AUTO && (self->gpu != NULL || !self->has_tried_gpu))
		rc = estimate_cpu_time(self, call, &expected, error);
	const bool is_long = expected > WORTH_USING_GPU;
	if (rc == 0 && is_long && !self->has_tried_gpu &&
	    self->cpu_ns + expected > WORTH_STARTING_GPU)
		rc = open_gpu(self, error);
	if (rc != 0)
		return rc;
	/* Light work on many cores outruns the copies that the GPU needs. */
	const double *pace = self->ns_per_record;
	const bool gpu_is_slower = pace[1] * (double)call->count > (double)expected ||
				   (pace[0] > 0 && pace[1] > pace[0]);
	const bool on_gpu =
		self->gpu != NULL && ((is_long && !gpu_is_slower) || choice == BACKEND_CUDA);
	struct engine *engine = on_gpu ? self->gpu : self->cpu;
	const uint64_t start = clock_now();
	rc = whole_stream_run(&self->loop, engine, self->tap, call, call->count, error);
	const uint64_t taken = clock_now() - start;
	self->cpu_ns += on_gpu ? 0 : taken;
	if (is_long)
		self->ns_per_record[on_gpu] = (double)taken / (double)call->count;
	log_debug("%zu records on %s", call->count, engine_stats(engine)->backend);
	if (rc != 0)
		forget_outcome(call);
	return rc;
}

void embed_free(void *memory)
{
	free(memory);
}
