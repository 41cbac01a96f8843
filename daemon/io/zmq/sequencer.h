/* Numbers the output's messages, a stream for each topic. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/table.h"
#include "proto/wire.h"

struct sequencer;

struct sequence_stream {
	struct table_entry entry; /* The key is the topic. */
	struct wire_sequence next;
};

struct sequencer *sequencer_create(void);
void sequencer_destroy(struct sequencer *sequencer);

/* Stream 0 is for messages without a topic (size 0), and for topics beyond the limits. */
struct sequence_stream *sequencer_find(struct sequencer *sequencer, const void *topic, size_t size);

/* By number; NULL past the last. */
struct sequence_stream *sequencer_stream(struct sequencer *sequencer, size_t number);
