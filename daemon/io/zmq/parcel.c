#include "io/zmq/parcel.h"

#include <string.h>

#include "layout/fingerprint.h"

/* What coalescing may build. The loop does the copying, so it has to be small. */
#define MAX_JOINED_BYTES (64 * KIB)

size_t parcel_footprint(const struct parcel *parcel)
{
	return message_footprint(parcel->envelope) + parcel->buffer->footprint;
}

struct topic parcel_topic(const struct parcel *parcel)
{
	struct message *envelope = parcel->envelope;
	if (envelope->payload == parcel->first)
		return (struct topic){parcel->buffer->data, parcel->size};
	if (parcel->fingerprint != NULL && envelope->fingerprint == parcel->first)
		return (struct topic){parcel->fingerprint, WIRE_FINGERPRINT_SIZE};
	zmq_msg_t *frame = &envelope->frames[parcel->first];
	return (struct topic){zmq_msg_data(frame),
			      parcel->first == parcel->emptied ? 0 : zmq_msg_size(frame)};
}

void parcel_form_init(struct parcel_form *form, const struct output_settings *settings,
		      const struct layout *layout)
{
	*form = (struct parcel_form){
		.from = settings->from,
		.takes_references = settings->name == NULL && settings->from == SOURCE_RESULTS &&
				    settings->framing == FRAMING_RECORDS,
	};
	wire_encode_fingerprint(layout_fingerprint(layout), form->fingerprint);
	if (settings->topic.value != NULL)
		message_append(&form->bare, settings->topic.value, strlen(settings->topic.value));
	form->bare.payload = form->bare.count;
	message_append(&form->bare, "", 0);
}

void parcel_form_finish(struct parcel_form *form)
{
	message_finish(&form->bare);
}

struct parcel parcel_make(struct parcel_form *form, const struct chunk *chunk)
{
	const struct payload *payload = &chunk->payloads[form->from];
	struct message *envelope = payload->envelope != NULL ? payload->envelope : &form->bare;
	bool refers = envelope->by_reference && form->takes_references;
	return (struct parcel){
		.envelope = envelope,
		.first = envelope->routing,
		.emptied =
			envelope->by_reference && !refers ? envelope->reference : MESSAGE_NO_FRAME,
		.fingerprint = envelope->has_fingerprint ? form->fingerprint : NULL,
		.buffer = payload->buffer,
		.size = refers || payload->buffer == NULL ? 0 : payload->buffer->size,
		.records = payload->records,
	};
}

static bool is_bare(const struct parcel *parcel)
{
	return parcel->buffer != NULL && parcel->envelope->payload == parcel->first &&
	       parcel->envelope->count == parcel->first + 1 && !parcel->envelope->for_sender;
}

size_t parcel_join(struct parcel *parcel, struct parcel_form *form, const struct chunk *chunk,
		   size_t most, struct buffer_pool *buffers)
{
	size_t count = 0, size = 0;
	for (const struct chunk *each = chunk; count < most; count++, each = each->next) {
		struct parcel part = parcel_make(form, each);
		if (!is_bare(&part) || size + part.size > MAX_JOINED_BYTES)
			break;
		size += part.size;
	}
	struct buffer *joined = count > 1 ? buffer_get(buffers, size) : NULL;
	if (joined == NULL)
		return 1;
	parcel->buffer = joined;
	parcel->size = parcel->records = 0;
	for (size_t i = 0; i < count; i++, chunk = chunk->next) {
		struct parcel part = parcel_make(form, chunk);
		memcpy(joined->data + parcel->size, part.buffer->data, part.size);
		parcel->size += part.size;
		parcel->records += part.records;
	}
	return count;
}
