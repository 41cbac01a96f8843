/* The input as a series of sequence frames, the way a consumer meets them. */
#include "proto/tracker.h"
#include "fuzz.h"
#include "proto/wire.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct tracker *tracker = tracker_create();
	for (size_t at = 0; size - at >= WIRE_SEQUENCE_SIZE; at += WIRE_SEQUENCE_SIZE) {
		struct wire_sequence sequence;
		if (!wire_decode_sequence(data + at, WIRE_SEQUENCE_SIZE, &sequence))
			continue;
		struct tracker_finding finding = tracker_note(tracker, &sequence, sequence.stream);
		REQUIRE(finding.missing_messages <= sequence.messages);
		REQUIRE(finding.missing_records <= sequence.records);
		if (sequence.kind != WIRE_END && !finding.out_of_order)
			REQUIRE(!tracker_ended(tracker));
	}
	tracker_destroy(tracker);
	return 0;
}
