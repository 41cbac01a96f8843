#include "flow/framer.h"

#include "flow/gnuradio.h"

struct framer framer_make(struct flow *flow, const struct output_settings *settings)
{
	const struct transform *transform = engine_transform(flow_config(flow)->engine);
	size_t ratio = transform->plan.streams[transform_stream_of(transform, settings)].ratio;
	return (struct framer){settings, flow_buffers(flow), .maps_one_to_one = ratio == 1};
}

struct buffer *framer_wrap(struct framer *framer, const struct chunk *chunk, const void *records,
			   size_t size, uint64_t position)
{
	const struct buffer *tags = chunk->tags;
	bool passes = tags != NULL && framer->maps_one_to_one &&
		      size == chunk->payloads[framer->settings->from].buffer->size;
	if (tags != NULL && tags->size > GNURADIO_BARE_HEADER && !passes && !framer->warned) {
		framer->warned = true;
		log_warning(
			"%stags are left out, since a message has not one result for each record",
			output_label(framer->settings).text);
	}
	size_t header = passes ? tags->size : GNURADIO_BARE_HEADER;
	struct buffer *buffer = buffer_get(framer->buffers, header + size);
	if (buffer == NULL)
		return NULL;
	if (passes)
		memcpy(buffer->data, tags->data, header);
	else
		gnuradio_write_header(position, buffer->data);
	memcpy(buffer->data + header, records, size);
	buffer->size = header + size;
	return buffer;
}
