/* The input as a series of frames, each after one byte that gives its size. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fuzz.h"
#include "proto/tracker.h"
#include "proto/wire.h"

static void read_sequence(struct tracker *tracker, const uint8_t *frame, size_t size)
{
	struct wire_sequence sequence;
	if (!wire_decode_sequence(frame, size, &sequence))
		return;
	uint8_t again[WIRE_SEQUENCE_SIZE];
	wire_encode_sequence(&sequence, again);
	REQUIRE(size == sizeof(again) && memcmp(frame, again, size) == 0);

	struct tracker_finding finding = tracker_note(tracker, &sequence, sequence.stream);
	REQUIRE(finding.missing_messages <= sequence.messages);
	REQUIRE(finding.missing_records <= sequence.records);
	tracker_ended(tracker);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct tracker *tracker = tracker_create();
	for (size_t at = 0; at < size;) {
		size_t length = MIN(data[at], size - at - 1);
		/* A block of its own, so that reading past the frame is seen, and unaligned. */
		uint8_t *block = memory_alloc(1, 1 + length);
		memcpy(block, data + at, 1 + length);
		read_sequence(tracker, block + 1, length);
		free(block);
		at += 1 + length;
	}
	tracker_destroy(tracker);
	return 0;
}
