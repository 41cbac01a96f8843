#include "io/zmq/request.h"

#include <stdlib.h>
#include <string.h>

bool request_keep(struct request *request, struct intake *intake)
{
	struct message *message = &request->message;
	struct payload *kept = &request->chunk.payloads[SOURCE_INPUT];
	if (request->chunk.is_notice) {
		*kept = request->chunk.payloads[SOURCE_RESULTS];
		buffer_hold(kept->buffer);
		return true;
	}
	if (message->payload == MESSAGE_NO_FRAME)
		return false;
	bool shared = request->in.region != NULL;
	zmq_msg_t *payload = &message->frames[message->payload];
	if (shared)
		kept->buffer = buffer_copy(intake->buffers, request->in.bytes, request->in.size);
	else if (framing_is_plain(&intake->framing))
		kept->buffer = message_share_frame(message, message->payload, intake->buffers);
	else
		intake_keep(intake, &request->chunk, zmq_msg_data(payload), zmq_msg_size(payload));
	if (kept->buffer == NULL)
		return false;
	kept->records = request->chunk.job.count;
	kept->envelope = &request->original;
	message_copy(&request->original, message);
	message_empty_frame(&request->original, message->payload);
	if (shared)
		message_empty_frame(&request->original, request->own.reference_at);
	return true;
}

static void release_regions(struct request *request)
{
	if (request->in.region == NULL)
		return;
	region_span_release(&request->in);
	region_span_release(&request->out);
}

void request_conclude(struct request *request, uint64_t out_fingerprint)
{
	struct message *message = &request->message;
	struct chunk *chunk = &request->chunk;
	if (chunk->is_notice)
		return;
	if (message->payload == MESSAGE_NO_FRAME) {
		message->payload = message->count;
		message_append(message, "", 0);
	}
	if (chunk->rejection == NULL && message->count > 1)
		own_frames_rewrite(&request->own, message, out_fingerprint,
				   chunk->job.results[0].count);
	message_empty_frame(message, message->payload);
	release_regions(request);
	chunk->footprint = message_footprint(message);
}

void request_clear(struct request *request)
{
	message_clear(&request->message);
	if (request->original.count > 0)
		message_clear(&request->original);
	release_regions(request);
}

void request_destroy(struct request *request)
{
	message_finish(&request->message);
	message_finish(&request->original);
	free(request);
}
