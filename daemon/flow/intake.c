#include "flow/intake.h"

#include <errno.h>

#include "base/text.h"

struct intake intake_make(struct flow *flow)
{
	const struct flow_config *config = flow_config(flow);
	const struct input_settings *settings = &config->settings->input;
	return (struct intake){framing_of(settings, engine_transform(config->engine)->in_size),
			       settings->max_message, .buffers = flow_buffers(flow)};
}

static int unpack(struct intake *intake, struct chunk *chunk, const struct contents *contents,
		  struct error *error)
{
	size_t size = contents->count * intake->framing.record_size;
	chunk->reason = REJECT_TOO_LARGE;
	if (size > intake->max_message)
		return error_set(
			error, EMSGSIZE,
			"%zu records, filled up to %zu bytes, are over input.max_message, %s",
			contents->count, intake->framing.record_size,
			text_size(intake->max_message).text);
	chunk->reason = REJECT_OUT_OF_MEMORY;
	chunk->unpacked = buffer_get(intake->buffers, size);
	if (chunk->unpacked == NULL)
		return error_set(error, ENOMEM, "no memory for %zu bytes of records", size);
	framing_unpack(&intake->framing, contents, chunk->unpacked->data);
	chunk->job.in = chunk->unpacked->data;
	return 0;
}

int intake_take(struct intake *intake, struct chunk *chunk, const void *payload, size_t size,
		struct error *error)
{
	chunk->reason = REJECT_TOO_LARGE;
	if (size > intake->max_message)
		return error_set(
			error, EMSGSIZE,
			"a payload of %zu bytes (%zu-byte records) is over input.max_message, %s",
			size, intake->framing.record_size, text_size(intake->max_message).text);
	struct contents contents;
	chunk->reason = REJECT_PARTIAL_RECORD;
	int rc = framing_read(&intake->framing, payload, size, &contents, error);
	if (rc != 0)
		return rc;
	if (contents.hides_tags)
		log_limited(&intake->tags_log,
			    "tags may be read as records: " FRAMING_GNURADIO_HINT);
	chunk->job.in = contents.body;
	chunk->job.count = contents.count;
	if (contents.tags_size > 0) {
		chunk->reason = REJECT_OUT_OF_MEMORY;
		chunk->tags = buffer_copy(intake->buffers, contents.body - contents.tags_size,
					  contents.tags_size);
		if (chunk->tags == NULL)
			return error_set(error, ENOMEM, "no memory for the tags");
	}
	return contents.in_place ? 0 : unpack(intake, chunk, &contents, error);
}

bool intake_keep(struct intake *intake, struct chunk *chunk, const void *payload, size_t size)
{
	const struct job *job = &chunk->job;
	struct payload *kept = &chunk->payloads[SOURCE_INPUT];
	kept->records = job->count;
	kept->buffer = chunk->rejection != NULL && job->count == 0
			       ? buffer_copy(intake->buffers, payload, size)
			       : buffer_copy(intake->buffers, job->in,
					     job->count * intake->framing.record_size);
	return kept->buffer != NULL;
}
