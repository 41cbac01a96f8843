#include "io/zmq/sequencer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/log.h"
#include "base/memory.h"

#define MAX_STREAMS 4096
#define MAX_TOPIC_SIZE 255

struct sequencer {
	uint64_t run;
	struct table topics;
	struct sequence_stream *streams[MAX_STREAMS];
	bool overflowed;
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

struct sequencer *sequencer_create(void)
{
	struct sequencer *sequencer = memory_alloc(1, sizeof(*sequencer));
	REQUIRE(getentropy(&sequencer->run, sizeof(sequencer->run)) == 0);
	add_stream(sequencer, "", 0);
	return sequencer;
}

void sequencer_destroy(struct sequencer *sequencer)
{
	if (sequencer == NULL)
		return;
	table_finish(&sequencer->topics, free);
	free(sequencer);
}

struct sequence_stream *sequencer_find(struct sequencer *sequencer, const void *topic, size_t size)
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

struct sequence_stream *sequencer_stream(struct sequencer *sequencer, size_t number)
{
	return number < sequencer->topics.count ? sequencer->streams[number] : NULL;
}
