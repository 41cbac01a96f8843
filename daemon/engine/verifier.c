#include "engine/verifier.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "engine/params_slot.h"
#include "layout/compare.h"

#define SAMPLE_RECORDS 64
#define SAMPLE_BYTES (256 * KIB)
/* The loop makes the copies, so a larger record or Params would hold the stream up. */
#define MOST_COPIED (64 * MIB)
/* A stop waits for the sample in hand, so a slower one is given up. */
#define MOST_TIME NS_PER_S
#define LEAST_PAUSE NS_PER_S
/* A sample is followed by a pause this many times as long as it took. */
#define PAUSE_FACTOR 400

struct sample {
	uv_work_t work;
	struct verifier *verifier;
	struct version *version;
	size_t count, gpu_kept;
	char *in, *gpu_out, *cpu_out;
	unsigned char *params; /* NULL for the version's. */
	uint8_t gpu_keep[SAMPLE_RECORDS], cpu_keep[SAMPLE_RECORDS];
	uint64_t spent;
	char difference[sizeof(((struct verifier_stats *)0)->latest)];
};

static void run_on_cpu(void *argument)
{
	struct sample *sample = argument;
	const struct transform *transform = sample->version->transform;
	transform->run(sample->in, sample->cpu_out, sample->cpu_keep, sample->count,
		       sample->params != NULL ? sample->params : transform->params);
}

#define describe(sample, ...)                                                                      \
	snprintf((sample)->difference, sizeof((sample)->difference), __VA_ARGS__)

static void compare(struct sample *sample)
{
	const struct transform *transform = sample->version->transform;
	if (transform->form == TRANSFORM_FILTER) {
		for (size_t i = 0; i < sample->count; i++) {
			if (sample->gpu_keep[i] != sample->cpu_keep[i]) {
				describe(sample, "the GPU %s a record that the CPU %s",
					 sample->gpu_keep[i] ? "keeps" : "drops",
					 sample->cpu_keep[i] ? "keeps" : "drops");
				return;
			}
		}
		transform->compact(sample->cpu_out, sample->cpu_keep, sample->count);
	}
	struct mismatch mismatch;
	if (layout_find_mismatch(transform->out_layout, sample->cpu_out, sample->gpu_out,
				 sample->gpu_kept, transform->is_exact, &mismatch))
		describe(sample, "out%s is %s on the GPU and %s on the CPU", mismatch.field,
			 mismatch.right, mismatch.left);
}

static void check(uv_work_t *work)
{
	struct sample *sample = work->data;
	uint64_t start = clock_now();
	guard_thread_init(MOST_TIME);
	enum guard_result result = guard_run(run_on_cpu, sample);
	guard_thread_finish();
	if (result == GUARD_OK)
		compare(sample);
	else if (result == GUARD_TIMEOUT)
		sample->count = 0;
	else
		describe(sample, "the GPU gave a result where on the CPU the transform %s",
			 guard_describe(result));
	sample->spent += clock_now() - start;
}

static void on_checked(uv_work_t *work, int status UNUSED)
{
	struct sample *sample = work->data;
	struct verifier *verifier = sample->verifier;
	verifier->stats->records += sample->count;
	if (sample->difference[0] != '\0') {
		verifier->stats->mismatches++;
		memcpy(verifier->stats->latest, sample->difference, sizeof(sample->difference));
		log_limited(
			&verifier->warnings,
			"the GPU's results differ from the CPU's: %s. Look in %s for what C leaves "
			"undefined (see docs/transforms.md), or set engine.backend = cpu",
			sample->difference, sample->version->transform->name);
	}
	verifier->due =
		uv_now(verifier->loop) + MAX(LEAST_PAUSE, PAUSE_FACTOR * sample->spent) / NS_PER_MS;
	verifier->busy = false;
	verifier->release(verifier->context, sample->version);
	free(sample->params);
	free(sample->in);
	free(sample);
}

static size_t count_kept(const uint8_t *keep, size_t count)
{
	size_t kept = 0;
	for (size_t i = 0; i < count; i++)
		kept += keep[i];
	return kept;
}

/* The records are consecutive, from anywhere in the job. False if there is no memory for them. */
static bool copy(struct sample *sample, const struct job *job, uint64_t random)
{
	const struct transform *transform = job->version->transform;
	size_t fitting = SAMPLE_BYTES / MAX(transform->in_size, transform->out_size);
	size_t count = MIN(job->count, MIN(SAMPLE_RECORDS, MAX(fitting, 1)));
	size_t first = random % (job->count - count + 1);
	size_t first_result = first;
	sample->count = sample->gpu_kept = count;
	if (transform->form == TRANSFORM_FILTER) {
		memcpy(sample->gpu_keep, job->keep + first, count);
		first_result = count_kept(job->keep, first);
		sample->gpu_kept = count_kept(sample->gpu_keep, count);
	}

	sample->in = malloc(count * (transform->in_size + 2 * transform->out_size));
	if (sample->in == NULL)
		return false;
	sample->gpu_out = mempcpy(sample->in, (const char *)job->in + first * transform->in_size,
				  count * transform->in_size);
	sample->cpu_out = sample->gpu_out + count * transform->out_size;
	memcpy(sample->gpu_out, (const char *)job->out + first_result * transform->out_size,
	       sample->gpu_kept * transform->out_size);
	if (job_has_params(job)) {
		sample->params = memory_aligned(TRANSFORM_MAX_ALIGN, transform->params_size);
		params_slot_load(&(struct params_slot){.bytes = sample->params}, job);
	}
	return true;
}

void verifier_offer(struct verifier *verifier, const struct job *job)
{
	if (verifier->busy ||
	    (uv_now(verifier->loop) < verifier->due && job->version->serial == verifier->serial))
		return;
	const struct transform *transform = job->version->transform;
	size_t params_size = job_has_params(job) ? transform->params_size : 0;
	if (job->count == 0 || job->fault != 0 ||
	    MAX(MAX(transform->in_size, transform->out_size), params_size) > MOST_COPIED)
		return;

	uint64_t start = clock_now();
	struct sample *sample = memory_alloc(1, sizeof(*sample));
	*sample =
		(struct sample){.work.data = sample, .verifier = verifier, .version = job->version};
	if (!copy(sample, job, start)) {
		free(sample);
		return;
	}
	sample->spent = clock_now() - start;
	job->version->users++;
	verifier->serial = job->version->serial;
	verifier->busy = true;
	REQUIRE(uv_queue_work(verifier->loop, &sample->work, check, on_checked) == 0);
}
