#include "flow/results.h"

#include "base/memory.h"
#include "base/text.h"

static void make_room(const struct results_config *config, const struct transform *transform,
		      struct chunk *chunk, size_t tap)
{
	struct job *job = &chunk->job;
	void **place = &job->results[tap].data;
	size_t size = *place == NULL || config->copies
			      ? transform_most_results(transform, tap, job->count) *
					transform_tap(transform, tap)->size
			      : 0;
	struct buffer *buffer = size <= config->limit ? buffer_get(config->buffers, size) : NULL;
	if (size > config->limit) {
		chunk_reject(chunk, REJECT_TOO_LARGE,
			     memory_printf("a payload of %zu bytes (%zu-byte records) would give "
					   "over %s of results",
					   job->count * transform->in_size, transform->in_size,
					   text_size(config->limit).text));
	} else if (buffer == NULL) {
		chunk_reject(chunk, REJECT_OUT_OF_MEMORY,
			     memory_printf("no memory for %zu bytes of results", size));
	} else {
		chunk->payloads[SOURCE_RESULTS + tap].buffer = buffer;
		*place = *place != NULL ? *place : buffer->data;
	}
}

void results_make_room(const struct results_config *config, const struct transform *transform,
		       struct chunk *chunk)
{
	struct payload *payloads = &chunk->payloads[SOURCE_RESULTS];
	for (size_t tap = 1; tap < transform->plan.tap_count; tap++) {
		chunk->job.results[tap].data = NULL;
		payloads[tap] = payloads[0];
		if (payloads[tap].buffer != NULL)
			buffer_hold(payloads[tap].buffer);
	}
	bool has_records = !chunk->is_notice && chunk->job.event == EVENT_NONE;
	for (size_t tap = 0; has_records && tap < transform->plan.tap_count; tap++) {
		if (chunk->rejection == NULL && !transform_tap(transform, tap)->grows)
			make_room(config, transform, chunk, tap);
	}
}

static void release_adopted(struct buffer *buffer)
{
	job_results_release((struct job_results *)buffer->storage);
}

static struct buffer *adopt(struct buffer_pool *buffers, const struct job_results *results,
			    size_t record_size)
{
	struct buffer *buffer = buffer_get(buffers, sizeof(*results));
	REQUIRE(buffer != NULL);
	*(struct job_results *)buffer->storage = *results;
	buffer->data = results->data;
	buffer->size = buffer->footprint = results->count * record_size;
	buffer->release = release_adopted;
	return buffer;
}

static void fill_buffer(const struct results_config *config, const struct stream *stream,
			const struct job_results *results, struct payload *payload)
{
	struct buffer *buffer = payload->buffer;
	bool elsewhere = results->data != buffer->data;
	buffer->size = !elsewhere || config->copies ? results->count * stream->size : 0;
	if (elsewhere)
		memcpy(buffer->data, results->data, buffer->size);
	/* What a filter has left out must not count against an output. */
	if (stream->ratio == 0)
		payload->buffer = buffer_fit(buffer);
}

void results_collect(const struct results_config *config, const struct transform *transform,
		     struct chunk *chunk)
{
	for (size_t tap = 0; tap < transform->plan.tap_count; tap++) {
		const struct stream *stream = transform_tap(transform, tap);
		const struct job_results *results = &chunk->job.results[tap];
		struct payload *payload = &chunk->payloads[SOURCE_RESULTS + tap];
		if (stream->grows || chunk->rejection != NULL) {
			buffer_put(payload->buffer);
			payload->buffer = NULL;
		}
		if (stream->grows) {
			payload->envelope = NULL;
			if (results->count > 0)
				payload->buffer = adopt(config->buffers, results, stream->size);
		} else if (payload->buffer == NULL || chunk->is_notice) {
			continue;
		} else {
			fill_buffer(config, stream, results, payload);
		}
		payload->records = results->count;
		payload->filtered = results->filtered;
	}
}
