#include "service/request.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* What coalescing may build. The loop does the copying, so it has to be small. */
#define MAX_MERGED_BYTES (64 * KIB)

void request_release_input(struct request *request)
{
	message_empty_frame(&request->message, request->message.payload);
	region_span_release(&request->in);
	region_span_release(&request->out);
}

void request_reject(struct request *request, struct buffer_pool *buffers, const char *cause)
{
	struct message *message = &request->message;
	if (message->payload == MESSAGE_NO_FRAME) {
		message->payload = message->count;
		message_append(message, "", 0);
	}
	request_release_input(request);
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
	region_span_release(&request->in);
	region_span_release(&request->out);
	free(request->rejection);
	request->rejection = NULL;
}
