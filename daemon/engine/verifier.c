#include "engine/verifier.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/guard.h"
#include "base/memory.h"
#include "engine/cpu/chain.h"
#include "layout/compare.h"

#define SAMPLE_CALLS 64
#define SAMPLE_BYTES (256 * KIB)
/* A batch waits for the copies, so a larger record or Params would hold the stream up. */
#define MOST_COPIED (64 * MIB)
/* A stop waits for the sample in hand, so a slower one is given up. */
#define MOST_TIME NS_PER_S
#define LEAST_PAUSE NS_PER_S
/* A sample is followed by a pause this many times as long as it took. */
#define PAUSE_FACTOR 400

struct sample {
	struct gpu_sample gpu;
	uv_work_t work;
	struct verifier *verifier;
	struct version *version;
	const struct group *group;
	unsigned char *cpu_out;
	uint64_t spent;
	char difference[sizeof(((struct verifier_stats *)0)->latest)];
};

#define describe(sample, ...)                                                                      \
	snprintf((sample)->difference, sizeof((sample)->difference), __VA_ARGS__)

static const struct layout *results_of(const struct group *group)
{
	return group->steps[group->step_count - 1]->out;
}

/* A record at a time, so that a filter's answers can be told apart. Returns the results so far. */
static size_t run_record(struct sample *sample, struct chain_call *call, size_t record, size_t kept)
{
	const struct gpu_sample *gpu = &sample->gpu;
	const struct step *step = sample->group->steps[0];
	size_t size = results_of(sample->group)->size;
	call->in = gpu->in + (step->history + record * step->stride) * step->in->size;
	call->position = gpu->position + record * step->stride;
	call->out = sample->cpu_out + kept * size;
	enum guard_result result = (enum guard_result)chain_run(call);
	if (result == GUARD_TIMEOUT)
		sample->gpu.count = record;
	else if (result != GUARD_OK)
		describe(sample, "the GPU gave a result where on the CPU the transform %s",
			 guard_describe(result));
	if (result != GUARD_OK)
		return kept;
	size_t gpu_kept = kept;
	for (size_t i = record * step->each; i < (record + 1) * step->each; i++) {
		if (!sample->group->filters || gpu->keep[i])
			memmove(gpu->out + gpu_kept++ * size, gpu->out + i * size, size);
	}
	if (gpu_kept != kept + call->results)
		describe(sample, "%s",
			 gpu_kept > kept + call->results
				 ? "the GPU keeps a record that the CPU drops"
				 : "the GPU drops a record that the CPU keeps");
	return gpu_kept;
}

static void recompute(struct sample *sample, struct chain *chain, uint64_t start)
{
	const struct transform *transform = sample->version->transform;
	struct gpu_sample *gpu = &sample->gpu;
	struct chain_call call = {chain, sample->group, .count = 1,
				  .params = gpu->params != NULL ? gpu->params
								: sample->version->params};
	size_t kept = 0;
	for (size_t i = 0; i < gpu->count && sample->difference[0] == '\0'; i++) {
		kept = run_record(sample, &call, i, kept);
		if (clock_now() - start > MOST_TIME)
			gpu->count = MIN(gpu->count, i + 1);
	}
	struct mismatch mismatch;
	if (sample->difference[0] == '\0' &&
	    layout_find_mismatch(results_of(sample->group), sample->cpu_out, gpu->out, kept,
				 transform->is_exact, &mismatch))
		describe(sample, "out%s is %s on the GPU and %s on the CPU", mismatch.field,
			 mismatch.right, mismatch.left);
}

static void check(uv_work_t *work)
{
	struct sample *sample = work->data;
	uint64_t start = clock_now();
	struct chain chain;
	guard_thread_init(MOST_TIME);
	if (chain_init(&chain, sample->group))
		recompute(sample, &chain, start);
	else
		sample->gpu.count = 0;
	chain_finish(&chain);
	guard_thread_finish();
	sample->spent = clock_now() - start;
}

static void report(struct verifier *verifier, const struct sample *sample)
{
	const struct transform *transform = sample->version->transform;
	struct verifier_stats *stats = verifier->stats;
	stats->mismatches++;
	if (transform->has_steps)
		snprintf(stats->latest, sizeof(stats->latest), "in step %.120s, %.380s",
			 sample->group->name, sample->difference);
	else
		memcpy(stats->latest, sample->difference, sizeof(stats->latest));
	log_limited(&verifier->warnings,
		    "the GPU's results differ from the CPU's: %s. Look in %s for what C leaves "
		    "undefined (see docs/transforms.md), or set engine.backend = cpu",
		    stats->latest, transform->name);
}

static void on_checked(uv_work_t *work, int status UNUSED)
{
	struct sample *sample = work->data;
	struct verifier *verifier = sample->verifier;
	verifier->stats->records += sample->gpu.count;
	if (sample->difference[0] != '\0')
		report(verifier, sample);
	verifier->due =
		uv_now(verifier->loop) + MAX(LEAST_PAUSE, PAUSE_FACTOR * sample->spent) / NS_PER_MS;
	verifier->busy = false;
	verifier->release(verifier->context, sample->version);
	free(sample->gpu.params);
	free(sample->gpu.in);
	free(sample);
}

/* NULL for a group that the GPU does not run from the file, or that is too large to copy. */
static struct sample *create_sample(const struct transform *transform, size_t index)
{
	const struct group *group = &transform->plan.groups[index];
	const struct step *step = group->steps[0];
	size_t read = step->stride * step->in->size;
	size_t written = step->each * results_of(group)->size;
	size_t most = MAX(1, MIN(SAMPLE_CALLS / step->each, SAMPLE_BYTES / MAX(read, written)));
	size_t in = roundup((most - 1) * read + (step->history + 1) * step->in->size,
			    TRANSFORM_MAX_ALIGN);
	size_t out = roundup(most * written, TRANSFORM_MAX_ALIGN);
	size_t keep = roundup(most * step->each, TRANSFORM_MAX_ALIGN);
	if (step->on_cpu || step->form == STEP_FFT || step->keeping.kind != KEEPS_NOTHING ||
	    MAX(in, out) > MOST_COPIED)
		return NULL;
	unsigned char *memory = aligned_alloc(TRANSFORM_MAX_ALIGN, in + 2 * out + keep);
	if (memory == NULL)
		return NULL;
	struct sample *sample = memory_alloc(1, sizeof(*sample));
	*sample = (struct sample){
		.gpu = {index, most, clock_now(), .in = memory, .out = memory + in,
			.keep = memory + in + 2 * out},
		.work.data = sample,
		.group = group,
		.cpu_out = memory + in + out,
	};
	return sample;
}

/* After a load every group has its turn at once. */
struct gpu_sample *verifier_begin(struct verifier *verifier, struct version *version)
{
	size_t groups = version->transform->plan.group_count;
	if (version->serial != verifier->serial)
		verifier->turns = 0;
	verifier->serial = version->serial;
	if (verifier->busy || (verifier->turns >= groups && uv_now(verifier->loop) < verifier->due))
		return NULL;
	struct sample *sample = NULL;
	for (size_t tried = 0; sample == NULL && tried < groups; tried++)
		sample = create_sample(version->transform, verifier->turns++ % groups);
	if (sample == NULL) {
		verifier->due = UINT64_MAX;
		return NULL;
	}
	sample->verifier = verifier;
	sample->version = version;
	version->users++;
	verifier->busy = true;
	return &sample->gpu;
}

void verifier_check(struct gpu_sample *gpu)
{
	struct sample *sample = CONTAINER_OF(gpu, struct sample, gpu);
	REQUIRE(uv_queue_work(sample->verifier->loop, &sample->work, check, on_checked) == 0);
}
