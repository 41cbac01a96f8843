#include "proto/client/envelope.h"

#include <string.h>

/* The payload, and one each of fingerprint, tag, parameters and reference. */
#define MAX_FRAMES 5

/* The delimiter that a REQ would send, then padding empty frames, then the others. */
static int send_frames(struct port *port, int padding, const struct structpipe_frame *frames,
		       int count)
{
	int rc = 0;
	for (int i = 0; i <= padding && rc == 0; i++)
		rc = port_send(port, "", 0, ZMQ_DONTWAIT | ZMQ_SNDMORE);
	for (int i = 0; i < count && rc == 0; i++)
		rc = port_send(port, frames[i].data, frames[i].size,
			       ZMQ_DONTWAIT | (i + 1 < count ? ZMQ_SNDMORE : 0));
	return rc;
}

int envelope_ask_layouts(struct port *port)
{
	uint8_t request[WIRE_HEADER_SIZE];
	wire_encode_header(WIRE_LAYOUT_REQUEST, request);
	struct structpipe_frame frames[] = {{request, sizeof(request)}, {request, sizeof(request)}};
	return send_frames(port, 0, frames, 2);
}

int envelope_send(struct port *port, const struct terms *terms,
		  const struct envelope_request *request)
{
	uint8_t tag[WIRE_HEADER_SIZE + sizeof(request->tag)];
	wire_encode_header(WIRE_TAG, tag);
	memcpy(tag + WIRE_HEADER_SIZE, &request->tag, sizeof(request->tag));
	/* libzmq may reconnect to another daemon before we hear that the first has gone. */
	uint8_t fingerprint[WIRE_FINGERPRINT_SIZE];
	wire_encode_fingerprint(terms->layouts.in_fingerprint, fingerprint);
	uint8_t reference[WIRE_LONG_REFERENCE_SIZE];

	struct structpipe_frame frames[MAX_FRAMES];
	int count = 0;
	bool payload_last = terms->payload_frame == TERMS_NO_FRAME;
	if (!payload_last)
		frames[count++] = request->payload;
	frames[count++] = (struct structpipe_frame){tag, sizeof(tag)};
	frames[count++] = (struct structpipe_frame){fingerprint, sizeof(fingerprint)};
	if (request->params.size > 0)
		frames[count++] = request->params;
	if (request->reference != NULL) {
		size_t size = wire_encode_reference(request->reference, reference);
		frames[count++] = (struct structpipe_frame){reference, size};
	}
	if (!payload_last)
		return send_frames(port, terms->payload_frame, frames, count);
	int padding = terms->params_frame < count ? 0 : terms->params_frame + 1 - count;
	frames[count++] = request->payload;
	return send_frames(port, padding, frames, count);
}

bool envelope_read(const struct port_message *message, const struct terms *terms,
		   struct envelope_reply *reply)
{
	const struct structpipe_frame *frames = message->frames;
	size_t last = message->count - 1;
	if (message->count < 3)
		return false;
	struct wire_frame own;
	*reply = (struct envelope_reply){0};
	/* Until the daemon has given its terms we have asked for nothing else. */
	reply->is_layout = terms->root == NULL ||
			   (wire_decode(frames[1].data, frames[1].size, &own) == WIRE_OK &&
			    own.kind == WIRE_LAYOUT_REQUEST);
	size_t payload = reply->is_layout || terms->payload_frame == TERMS_NO_FRAME
				 ? last
				 : (size_t)terms->payload_frame + 2;
	if (payload > last)
		return false;
	reply->status = frames[payload - 1];
	reply->payload = frames[payload];

	bool tagged = false;
	for (size_t i = 1; i <= last; i++) {
		if (i == payload || wire_decode(frames[i].data, frames[i].size, &own) != WIRE_OK)
			continue;
		if (own.kind == WIRE_TAG && own.tag.size == sizeof(reply->tag)) {
			memcpy(&reply->tag, own.tag.data, sizeof(reply->tag));
			tagged = true;
		} else if (own.kind == WIRE_FINGERPRINT) {
			reply->fingerprint = own.fingerprint;
		} else if (own.kind == WIRE_REFERENCE && wire_has_token(&own.reference.out)) {
			reply->in_place = true;
			reply->records = own.reference.records;
		}
	}
	return tagged || reply->is_layout;
}
