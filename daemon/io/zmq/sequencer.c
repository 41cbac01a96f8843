#include "io/zmq/sequencer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/table.h"

#define MAX_STREAMS 4096
#define MAX_TOPIC_SIZE 255

struct sequence_stream {
	struct table_entry entry; /* The key is the topic. */
	struct wire_sequence next;
};

struct sequencer {
	int payload_frame;
	bool by_topic;
	uint64_t run;
	struct table topics;
	/* The first is for messages without a topic, and for topics beyond the limits. */
	struct sequence_stream *streams[MAX_STREAMS];
	bool overflowed;
	size_t ended;

	/* For the latest parcel. */
	struct sequence_stream *current;
	uint8_t frame[WIRE_SEQUENCE_SIZE];
	struct message ending;
};

static struct sequence_stream *add_stream(struct sequencer *sequencer, const void *topic,
					  size_t size)
{
	size_t number = sequencer->topics.count;
	struct sequence_stream *stream = memory_alloc(1, sizeof(*stream) + size);
	stream->entry.key = memcpy(stream + 1, topic, size);
	stream->entry.key_size = size;
	stream->next =
		(struct wire_sequence){WIRE_SEQUENCE, (uint16_t)number, .run = sequencer->run};
	table_insert(&sequencer->topics, &stream->entry);
	sequencer->streams[number] = stream;
	return stream;
}

struct sequencer *sequencer_create(int payload_frame, bool by_topic)
{
	struct sequencer *sequencer = memory_alloc(1, sizeof(*sequencer));
	sequencer->payload_frame = payload_frame;
	sequencer->by_topic = by_topic;
	REQUIRE(getentropy(&sequencer->run, sizeof(sequencer->run)) == 0);
	add_stream(sequencer, "", 0);
	return sequencer;
}

void sequencer_destroy(struct sequencer *sequencer)
{
	if (sequencer == NULL)
		return;
	table_finish(&sequencer->topics, free);
	message_finish(&sequencer->ending);
	free(sequencer);
}

static struct sequence_stream *find_stream(struct sequencer *sequencer, const void *topic,
					   size_t size)
{
	if (size <= MAX_TOPIC_SIZE) {
		struct table_entry *entry = table_find(&sequencer->topics, topic, size);
		if (entry != NULL)
			return CONTAINER_OF(entry, struct sequence_stream, entry);
		if (sequencer->topics.count < MAX_STREAMS)
			return add_stream(sequencer, topic, size);
	}
	if (!sequencer->overflowed)
		log_warning("output.sequence follows %d topics of up to %d bytes; others share one "
			    "sequence, which only a subscriber to all of them can check",
			    MAX_STREAMS - 1, MAX_TOPIC_SIZE);
	sequencer->overflowed = true;
	return sequencer->streams[0];
}

/* The frame goes where it leaves the payload at the position that the settings give it. */
static void add_frame(struct sequencer *sequencer, struct parcel *parcel)
{
	wire_encode_sequence(&sequencer->current->next, sequencer->frame);
	parcel->extra.bytes = sequencer->frame;
	parcel->extra.size = sizeof(sequencer->frame);
	parcel->extra.index =
		parcel->envelope->count - (sequencer->payload_frame == SETTING_LAST_FRAME);
}

void sequencer_number(struct sequencer *sequencer, struct parcel *parcel)
{
	sequencer->current = sequencer->streams[0];
	if (sequencer->by_topic && parcel->envelope->payload != parcel->first) {
		struct topic topic = parcel_topic(parcel);
		sequencer->current = find_stream(sequencer, topic.bytes, topic.size);
	}
	add_frame(sequencer, parcel);
}

void sequencer_advance(struct sequencer *sequencer, size_t records)
{
	sequencer->current->next.messages++;
	sequencer->current->next.records += records;
}

bool sequencer_make_end(struct sequencer *sequencer, struct parcel *parcel)
{
	if (sequencer->ended == sequencer->topics.count)
		return false;
	struct sequence_stream *stream = sequencer->current = sequencer->streams[sequencer->ended];
	struct message *envelope = &sequencer->ending;
	message_clear(envelope);
	if (stream->entry.key_size > 0)
		message_append(envelope, stream->entry.key, stream->entry.key_size);
	while (envelope->count < sequencer->payload_frame)
		message_append(envelope, "", 0);
	envelope->payload = envelope->count;
	message_append(envelope, "", 0);
	*parcel = (struct parcel){envelope, .emptied = MESSAGE_NO_FRAME};
	stream->next.kind = WIRE_END;
	add_frame(sequencer, parcel);
	return true;
}

void sequencer_note_ended(struct sequencer *sequencer)
{
	sequencer->ended++;
}
