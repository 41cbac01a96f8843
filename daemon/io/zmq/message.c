#include "io/zmq/message.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "io/zmq/zmq_util.h"

/* Room for a router's own frames, which do not count against the limit. */
#define MAX_STORED_FRAMES (SETTINGS_MAX_FRAMES + 16)

/* For each turn of the loop: a message may have millions. */
#define MAX_DISCARDED_FRAMES 4096

/* A received frame of up to this size holds on to the whole buffer that it was read into. */
#define RECEIVE_BUFFER_BYTES (8 * KIB)
#define MESSAGE_OVERHEAD_BYTES 256

static zmq_msg_t *add_frame(struct message *message)
{
	if (message->count == message->capacity) {
		int capacity = 2 * message->capacity + 2;
		zmq_msg_t *frames = memory_alloc((size_t)capacity, sizeof(*frames));
		for (int i = 0; i < message->count; i++) {
			zmq_msg_init(&frames[i]);
			zmq_msg_move(&frames[i], &message->frames[i]);
		}
		free(message->frames);
		message->frames = frames;
		message->capacity = capacity;
	}
	zmq_msg_t *frame = &message->frames[message->count++];
	zmq_msg_init(frame);
	return frame;
}

static bool is_generated_id(zmq_msg_t *frame)
{
	return zmq_msg_size(frame) == 5 && *(const char *)zmq_msg_data(frame) == '\0';
}

/* The sender's id, and anything up to an empty delimiter. A REQ always sends one. From a DEALER an
 * empty frame may be the user's, so it is one only if it comes first or after a proxy's ids. */
static int count_routing_frames(struct message *message)
{
	for (int i = 1; i < message->count - 1; i++) {
		zmq_msg_t *frame = &message->frames[i];
		if (zmq_msg_size(frame) == 0)
			return i + 1;
		if (is_generated_id(frame))
			continue;
		const char *type = zmq_msg_gets(frame, "Socket-Type");
		if (type == NULL || strcmp(type, "REQ") != 0)
			break;
	}
	return 1;
}

static void find_parts(struct message *message, const struct input_settings *settings)
{
	int first = settings->socket.kind == SOCKET_ROUTER ? count_routing_frames(message) : 0;
	int own = message->count - first;
	message->routing = first;
	/* Not from the id, which libzmq 4.3.4 sometimes leaves without metadata. */
	if (first > 0)
		message->connection = zmq_msg_get(&message->frames[1], ZMQ_SRCFD);
	if (own > SETTINGS_MAX_FRAMES)
		message->excess_frames += (size_t)(own - SETTINGS_MAX_FRAMES);

	int payload =
		settings->payload_frame == SETTING_LAST_FRAME ? own - 1 : settings->payload_frame;
	int params = settings->params_frame;
	bool has_params = params != SETTING_NO_FRAME && params < own && params != payload;
	message->payload = payload < own ? first + payload : MESSAGE_NO_FRAME;
	message->params = has_params ? first + params : MESSAGE_NO_FRAME;
}

/* Discards some of what is left of the last message, and tells whether that is gone. */
static bool finish_last_message(struct channel *channel)
{
	for (int count = 0; channel->discarding; count++) {
		channel->stale = true;
		if (count == MAX_DISCARDED_FRAMES)
			return false;
		zmq_msg_t frame;
		zmq_msg_init(&frame);
		REQUIRE(zmq_util_receive(channel->socket, &frame));
		channel->discarding = zmq_msg_more(&frame);
		zmq_msg_close(&frame);
	}
	return true;
}

bool message_receive(struct message *message, struct channel *channel,
		     const struct input_settings *settings)
{
	if (!channel->stale && !(channel->events & ZMQ_POLLIN))
		return false;
	if (!finish_last_message(channel))
		return false;
	zmq_msg_t *frame = add_frame(message);
	/* A receive that finds nothing has just caught up with the socket's news. */
	channel->stale = zmq_util_receive(channel->socket, frame);
	if (!channel->stale) {
		channel->events &= ~ZMQ_POLLIN;
		message->count = 0;
		return false;
	}
	/* libzmq hands over whole messages, so the other frames are there. */
	while ((channel->discarding = zmq_msg_more(frame)) &&
	       message->excess_frames < MAX_DISCARDED_FRAMES) {
		if (message->count < MAX_STORED_FRAMES)
			frame = add_frame(message);
		else
			message->excess_frames++;
		REQUIRE(zmq_util_receive(channel->socket, frame));
	}
	/* It must not be taken for the last frame. */
	if (channel->discarding)
		message_empty_frame(message, message->count - 1);
	find_parts(message, settings);
	return true;
}

void message_copy(struct message *message, struct message *original)
{
	for (int i = 0; i < original->count; i++)
		zmq_msg_copy(add_frame(message), &original->frames[i]);
	message->routing = original->routing;
	message->payload = original->payload;
}

void message_append(struct message *message, const void *bytes, size_t size)
{
	zmq_msg_t *frame = add_frame(message);
	REQUIRE(zmq_msg_init_size(frame, size) == 0);
	memcpy(zmq_msg_data(frame), bytes, size);
}

void message_empty_frame(struct message *message, int index)
{
	zmq_msg_close(&message->frames[index]);
	zmq_msg_init(&message->frames[index]);
}

static size_t frame_footprint(size_t size)
{
	return size > MESSAGE_INLINE_BYTES ? MAX(size, RECEIVE_BUFFER_BYTES) : 0;
}

static void close_shared_frame(struct buffer *buffer)
{
	zmq_msg_close((zmq_msg_t *)buffer->storage);
}

struct buffer *message_share_frame(struct message *message, int index, struct buffer_pool *pool)
{
	struct buffer *buffer = buffer_get(pool, sizeof(zmq_msg_t));
	if (buffer == NULL)
		return NULL;
	zmq_msg_t *frame = (zmq_msg_t *)buffer->storage;
	zmq_msg_init(frame);
	zmq_msg_copy(frame, &message->frames[index]);
	buffer->data = zmq_msg_data(frame);
	buffer->size = zmq_msg_size(frame);
	buffer->footprint += frame_footprint(buffer->size);
	buffer->release = close_shared_frame;
	return buffer;
}

size_t message_footprint(const struct message *message)
{
	size_t bytes = MESSAGE_OVERHEAD_BYTES + (size_t)message->count * sizeof(zmq_msg_t);
	for (int i = 0; i < message->count; i++) {
		size_t size = zmq_msg_size(&message->frames[i]);
		/* A payload is let go of so soon that its share of a receive buffer is fair. */
		bytes += i == message->payload ? size : frame_footprint(size);
	}
	return bytes;
}

void message_clear(struct message *message)
{
	for (int i = 0; i < message->count; i++)
		zmq_msg_close(&message->frames[i]);
	*message = (struct message){.frames = message->frames, .capacity = message->capacity};
}

void message_finish(struct message *message)
{
	message_clear(message);
	free(message->frames);
}
