#include "io/zmq/own_frames.h"

#include <errno.h>

static int note(struct own_frames *own, const struct wire_frame *frame, int index)
{
	int unused = MESSAGE_NO_FRAME;
	int *position = &unused;
	if (frame->kind == WIRE_FINGERPRINT) {
		position = &own->fingerprint_at;
		own->fingerprint = frame->fingerprint;
	} else if (frame->kind == WIRE_PARAMS) {
		position = &own->params_at;
		own->patches = frame->patches;
	} else if (frame->kind == WIRE_REFERENCE) {
		position = &own->reference_at;
		own->reference = frame->reference;
	}
	own->asks_layouts |= frame->kind == WIRE_LAYOUT_REQUEST;
	int earlier = *position;
	*position = index;
	return earlier;
}

int own_frames_read(struct own_frames *own, struct message *message, struct error *error)
{
	own->fingerprint_at = own->params_at = own->reference_at = MESSAGE_NO_FRAME;
	own->patches.size = 0;
	own->asks_layouts = false;
	for (int i = message->routing; i < message->count; i++) {
		if (i == message->payload)
			continue;
		struct wire_frame frame;
		enum wire_status status = wire_decode(zmq_msg_data(&message->frames[i]),
						      zmq_msg_size(&message->frames[i]), &frame);
		if (status == WIRE_FOREIGN)
			continue;
		if (status != WIRE_OK)
			return error_set(error, EBADMSG,
					 "frame %d starts as one of structpipe's but %s",
					 i - message->routing, wire_status_text(status));
		if (note(own, &frame, i) != MESSAGE_NO_FRAME)
			return error_set(error, EBADMSG, "frame %d is the second of its kind (%d)",
					 i - message->routing, (int)frame.kind);
		if (i == message->params)
			message->params = MESSAGE_NO_FRAME;
	}
	return 0;
}

static uint8_t *replace(struct message *message, int index, size_t size)
{
	zmq_msg_close(&message->frames[index]);
	REQUIRE(zmq_msg_init_size(&message->frames[index], size) == 0);
	return zmq_msg_data(&message->frames[index]);
}

void own_frames_rewrite(const struct own_frames *own, struct message *message,
			uint64_t out_fingerprint, size_t results)
{
	message->fingerprint = own->fingerprint_at;
	message->has_fingerprint = own->fingerprint_at != MESSAGE_NO_FRAME;
	if (message->has_fingerprint)
		wire_encode_fingerprint(out_fingerprint, replace(message, own->fingerprint_at,
								 WIRE_FINGERPRINT_SIZE));
	if (own->params_at != MESSAGE_NO_FRAME)
		message_empty_frame(message, own->params_at);
	if (own->reference_at == MESSAGE_NO_FRAME)
		return;
	struct wire_reference reference = own->reference;
	reference.records = results;
	reference.room = 0;
	message->reference = own->reference_at;
	message->by_reference = wire_has_token(&reference.out);
	if (message->by_reference)
		wire_encode_reference(&reference,
				      replace(message, own->reference_at, WIRE_REFERENCE_SIZE));
	else
		message_empty_frame(message, own->reference_at);
}
