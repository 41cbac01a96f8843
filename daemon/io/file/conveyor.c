#include "io/file/conveyor.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define MAX_CHUNKS 8
#define MAX_CHUNK_BYTES (16 * MIB)
#define RING_BYTES (128 * MIB) /* Unless two records are more. */

struct conveyor {
	struct conveyor_config config;
	size_t chunk_records, chunk_count;
	struct job jobs[MAX_CHUNKS];
	char *memory;
	size_t memory_size;
	struct conveyor_trial trial; /* The reading thread's until the first chunk is read. */
	const struct runner *tried;  /* Has transformed the first chunk; or NULL. */
	pthread_t reading, writing;

	/* The rest is under the lock. Each stage counts the chunks that it has finished. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t read, transformed, written;
	bool input_ended;
	int rc; /* The first failure, which stops every stage. */
	struct error error;
};

static struct job *job_of(struct conveyor *conveyor, uint64_t chunk)
{
	return &conveyor->jobs[chunk % conveyor->chunk_count];
}

/* With the lock held. */
static void stop(struct conveyor *conveyor, int rc, const struct error *error)
{
	if (conveyor->rc == 0) {
		conveyor->rc = rc;
		conveyor->error = *error;
	}
	*conveyor->config.cancel = true;
	pthread_cond_broadcast(&conveyor->changed);
}

/* Takes the lock, and counts the chunk or the failure. */
static void finish_chunk(struct conveyor *conveyor, uint64_t *stage, int rc,
			 const struct error *error)
{
	pthread_mutex_lock(&conveyor->lock);
	if (rc != 0)
		stop(conveyor, rc, error);
	else
		++*stage;
	pthread_cond_broadcast(&conveyor->changed);
}

static void *read_chunks(void *argument)
{
	struct conveyor *conveyor = argument;
	struct reader *reader = conveyor->config.reader;
	struct error error;
	pthread_mutex_lock(&conveyor->lock);
	while (conveyor->rc == 0 && !conveyor->input_ended) {
		if (conveyor->read - conveyor->written == conveyor->chunk_count) {
			pthread_cond_wait(&conveyor->changed, &conveyor->lock);
			continue;
		}
		pthread_mutex_unlock(&conveyor->lock);
		struct job *job = job_of(conveyor, conveyor->read);
		uint64_t start = clock_now();
		ssize_t count =
			reader_read(reader, (void *)job->in, conveyor->chunk_records, &error);
		job->count = (size_t)MAX(count, 0);
		if (conveyor->read == 0)
			conveyor->trial = (struct conveyor_trial){
				job->count, reader_progress(reader), clock_now() - start, 0};
		finish_chunk(conveyor, &conveyor->read, (int)MIN(count, 0), &error);
		conveyor->input_ended = count == 0;
	}
	pthread_mutex_unlock(&conveyor->lock);
	return NULL;
}

static bool is_done(const struct conveyor *conveyor, uint64_t stage)
{
	return conveyor->rc != 0 || (conveyor->input_ended && stage == conveyor->read);
}

static void *write_chunks(void *argument)
{
	struct conveyor *conveyor = argument;
	struct error error;
	pthread_mutex_lock(&conveyor->lock);
	while (!is_done(conveyor, conveyor->written)) {
		if (conveyor->written == conveyor->transformed) {
			pthread_cond_wait(&conveyor->changed, &conveyor->lock);
			continue;
		}
		pthread_mutex_unlock(&conveyor->lock);
		const struct job *job = job_of(conveyor, conveyor->written);
		int rc = recorder_write(conveyor->config.recorder, job->out, job->kept, &error);
		finish_chunk(conveyor, &conveyor->written, rc, &error);
	}
	pthread_mutex_unlock(&conveyor->lock);
	return NULL;
}

static int allocate_chunks(struct conveyor *conveyor, struct error *error)
{
	const struct transform *transform = conveyor->config.transform;
	size_t most = MAX(1, MAX_CHUNK_BYTES / MAX(transform->in_size, transform->out_size));
	size_t records = conveyor->chunk_records = MIN(conveyor->config.batch_records, most);
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	size_t in = roundup(records * transform->in_size, page);
	size_t out = roundup(records * transform->out_size, page);
	size_t keep = transform->form == TRANSFORM_FILTER ? roundup(records, page) : 0;
	conveyor->chunk_count = MAX(2, MIN(MAX_CHUNKS, RING_BYTES / (in + out + keep)));
	conveyor->memory_size = conveyor->chunk_count * (in + out + keep);
	conveyor->memory = memory_map(conveyor->memory_size);
	if (conveyor->memory == NULL)
		return error_set(error, ENOMEM, "cannot allocate %s",
				 text_size(conveyor->memory_size).text);
	for (size_t i = 0; i < conveyor->chunk_count; i++) {
		uint8_t *chunk = (uint8_t *)conveyor->memory + i * (in + out + keep);
		conveyor->jobs[i] =
			(struct job){chunk, chunk + in, .keep = keep > 0 ? chunk + in + out : NULL};
	}
	return 0;
}

int conveyor_create(const struct conveyor_config *config, struct conveyor **created,
		    struct error *error)
{
	struct conveyor *conveyor = memory_alloc(1, sizeof(*conveyor));
	conveyor->config = *config;
	int rc = allocate_chunks(conveyor, error);
	if (rc != 0) {
		free(conveyor);
		return rc;
	}
	pthread_mutex_init(&conveyor->lock, NULL);
	pthread_cond_init(&conveyor->changed, NULL);
	REQUIRE(pthread_create(&conveyor->reading, NULL, read_chunks, conveyor) == 0);
	*created = conveyor;
	return 0;
}

void conveyor_destroy(struct conveyor *conveyor)
{
	if (conveyor == NULL)
		return;
	pthread_mutex_lock(&conveyor->lock);
	stop(conveyor, -ECANCELED, &(struct error){"stopped"});
	pthread_mutex_unlock(&conveyor->lock);
	pthread_join(conveyor->reading, NULL);
	pthread_cond_destroy(&conveyor->changed);
	pthread_mutex_destroy(&conveyor->lock);
	memory_unmap(conveyor->memory, conveyor->memory_size);
	free(conveyor);
}

struct conveyor_trial conveyor_try(struct conveyor *conveyor, struct runner *runner)
{
	pthread_mutex_lock(&conveyor->lock);
	while (conveyor->read == 0 && conveyor->rc == 0)
		pthread_cond_wait(&conveyor->changed, &conveyor->lock);
	pthread_mutex_unlock(&conveyor->lock);
	struct conveyor_trial trial = conveyor->trial;
	struct job *job = &conveyor->jobs[0];
	/* The time that fresh pages take is not the transform's. */
	memset(job->out, 0, trial.records * conveyor->config.transform->out_size);
	uint64_t start = clock_now();
	runner_submit(runner, job);
	if (runner_wait(runner)->fault == 0)
		trial.transform_ns = clock_now() - start;
	conveyor->tried = runner;
	return trial;
}

static int collect(struct conveyor *conveyor, const struct job *job, struct conveyor_totals *totals,
		   struct error *error)
{
	int rc = runner_check(job, error);
	if (rc != 0) {
		error_prefix(error, "in records %" PRIu64 " to %" PRIu64, totals->records + 1,
			     totals->records + job->count);
		return rc;
	}
	totals->records += job->count;
	totals->results += job->kept;
	conveyor->config.on_progress(conveyor->config.context, *totals);
	return 0;
}

static void transform_chunks(struct conveyor *conveyor, struct runner *runner, enum route route,
			     struct conveyor_totals *totals)
{
	struct error error;
	uint64_t done_in_trial = conveyor->tried == runner;
	uint64_t submitted = done_in_trial;
	pthread_mutex_lock(&conveyor->lock);
	while (!is_done(conveyor, conveyor->transformed)) {
		uint64_t read = conveyor->read;
		if (conveyor->transformed == read) {
			pthread_cond_wait(&conveyor->changed, &conveyor->lock);
			continue;
		}
		pthread_mutex_unlock(&conveyor->lock);
		for (; submitted < read; submitted++) {
			job_of(conveyor, submitted)->best_route = route;
			runner_submit(runner, job_of(conveyor, submitted));
		}
		const struct job *job = conveyor->transformed < done_in_trial ? &conveyor->jobs[0]
									      : runner_wait(runner);
		int rc = collect(conveyor, job, totals, &error);
		finish_chunk(conveyor, &conveyor->transformed, rc, &error);
	}
	pthread_mutex_unlock(&conveyor->lock);
	while (runner_wait(runner) != NULL)
		continue;
}

int conveyor_run(struct conveyor *conveyor, struct runner *runner, struct conveyor_totals *totals,
		 struct error *error)
{
	struct engine *engine = runner_engine(runner);
	/* Memory that cannot be pinned costs a staging copy and nothing else. */
	bool pinned = engine_pin(engine, conveyor->memory, conveyor->memory_size, error) == 0;
	*totals = (struct conveyor_totals){0};
	REQUIRE(pthread_create(&conveyor->writing, NULL, write_chunks, conveyor) == 0);
	transform_chunks(conveyor, runner, pinned ? ROUTE_DIRECT : ROUTE_STAGED, totals);
	pthread_join(conveyor->writing, NULL);
	if (pinned && !engine_stats(engine)->gpu_failed)
		engine_unpin(engine, conveyor->memory);
	pthread_mutex_lock(&conveyor->lock);
	int rc = conveyor->rc;
	*error = conveyor->error;
	pthread_mutex_unlock(&conveyor->lock);
	return rc;
}
