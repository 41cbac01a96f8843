#include "service/request.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* What coalescing may build. The loop does the copying, so it has to be small. */
#define MAX_MERGED_BYTES (64 * KIB)

/* A transform may multiply the size of its input, but not without end. */
static size_t max_result(const struct input_settings *settings)
{
	return MAX(GIB, 8 * settings->max_message);
}

static int check_payload(size_t size, const struct transform *transform,
			 const struct input_settings *settings, enum reject_reason *reason,
			 struct error *error)
{
	size_t record = transform->in_size;
	*reason = REJECT_TOO_LARGE;
	if (size > settings->max_message)
		return error_set(error, EMSGSIZE,
				 "a payload of %zu bytes (%zu-byte records) is over "
				 "input.max_message, %s",
				 size, record, text_size(settings->max_message).text);
	if (size / record > max_result(settings) / transform->out_size)
		return error_set(error, EMSGSIZE,
				 "a payload of %zu bytes (%zu-byte records) would give over %s of "
				 "results",
				 size, record, text_size(max_result(settings)).text);
	*reason = REJECT_PARTIAL_RECORD;
	if (size % record != 0)
		return error_set(error, EINVAL,
				 "a payload of %zu bytes is not a whole number of %zu-byte records",
				 size, record);
	return 0;
}

int request_prepare(struct request *request, const struct transform *transform,
		    const struct input_settings *settings, struct buffer_pool *buffers,
		    enum reject_reason *reason, struct error *error)
{
	struct message *message = &request->message;
	request->job = (struct job){0};
	*reason = REJECT_TOO_MANY_FRAMES;
	if (message->excess_frames > 0)
		return error_set(error, E2BIG, "the message has more than %d frames",
				 SETTINGS_MAX_FRAMES);
	if (message->payload == MESSAGE_NO_FRAME) {
		message->result = buffer_wrap(buffers, &message->frames[message->count - 1]);
		return 0;
	}

	zmq_msg_t *payload = &message->frames[message->payload];
	int rc = check_payload(zmq_msg_size(payload), transform, settings, reason, error);
	if (rc != 0)
		return rc;
	struct job job = {.in = zmq_msg_data(payload),
			  .count = zmq_msg_size(payload) / transform->in_size};
	if (message->params != MESSAGE_NO_FRAME) {
		job.params = zmq_msg_data(&message->frames[message->params]);
		job.params_size = zmq_msg_size(&message->frames[message->params]);
	}
	*reason = REJECT_BAD_PARAMS;
	if (job.params_size > 0 &&
	    (rc = transform_check_params_prefix(transform, job.params_size, error)) != 0)
		return rc;

	size_t result_size = job.count * transform->out_size;
	size_t keep_size = transform->form == TRANSFORM_FILTER ? job.count : 0;
	*reason = REJECT_OUT_OF_MEMORY;
	message->result = buffer_get(buffers, result_size + keep_size);
	if (message->result == NULL)
		return error_set(error, ENOMEM, "no memory for %zu bytes of results", result_size);
	job.out = message->result->data;
	job.keep = keep_size > 0 ? message->result->data + result_size : NULL;
	request->job = job;
	return 0;
}

void request_settle(struct request *request, const struct transform *transform)
{
	struct message *message = &request->message;
	if (message->payload == MESSAGE_NO_FRAME)
		return;
	message_empty_frame(message, message->payload);
	message->result->records = request->job.kept;
	message->result->size = request->job.kept * transform->out_size;
}

void request_reject(struct request *request, struct buffer_pool *buffers, const char *cause)
{
	struct message *message = &request->message;
	if (message->payload == MESSAGE_NO_FRAME) {
		message->payload = message->count;
		message_append(message, "", 0);
	}
	message_empty_frame(message, message->payload);
	buffer_put(message->result);
	message->result = buffer_get(buffers, 0);
	REQUIRE(message->result != NULL);
	request->rejection = memory_strdup(cause);
}

static bool is_bare(const struct request *request)
{
	return request->message.count == 1 && request->message.payload == 0 &&
	       request->rejection == NULL;
}

bool request_merge(struct request *last, struct request *next, struct buffer_pool *buffers)
{
	struct buffer *into = last->message.result;
	const struct buffer *from = next->message.result;
	size_t size = into->size + from->size;
	if (!is_bare(last) || !is_bare(next) || size > MAX_MERGED_BYTES)
		return false;
	if (size > into->capacity) {
		struct buffer *larger = buffer_get(buffers, MIN(4 * size, MAX_MERGED_BYTES));
		if (larger == NULL)
			return false;
		memcpy(larger->data, into->data, into->size);
		larger->size = into->size;
		larger->records = into->records;
		buffer_put(into);
		last->message.result = into = larger;
	}
	memcpy(into->data + into->size, from->data, from->size);
	into->size = size;
	into->records += from->records;
	return true;
}

void request_clear(struct request *request)
{
	message_clear(&request->message);
	free(request->rejection);
	request->rejection = NULL;
}
