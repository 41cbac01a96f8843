/* The input as one frame. Whatever decodes must encode to the same bytes. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fuzz.h"
#include "proto/wire.h"

/* Returns the size. */
static size_t encode(struct wire_frame frame, uint8_t *bytes)
{
	size_t size = WIRE_HEADER_SIZE;
	wire_encode_header(frame.kind, bytes);
	switch (frame.kind) {
	case WIRE_SEQUENCE:
	case WIRE_END:
		wire_encode_sequence(&frame.sequence, bytes);
		return WIRE_SEQUENCE_SIZE;
	case WIRE_FINGERPRINT:
		wire_encode_fingerprint(frame.fingerprint, bytes);
		return WIRE_FINGERPRINT_SIZE;
	case WIRE_REFERENCE:
		return wire_encode_reference(&frame.reference, bytes);
	case WIRE_PARAMS:
		for (struct wire_patch patch; wire_next_patch(&frame.patches, &patch);)
			size += wire_encode_patch(&patch, bytes + size);
		break;
	case WIRE_TAG:
		memcpy(bytes + size, frame.tag.data, frame.tag.size);
		size += frame.tag.size;
		break;
	case WIRE_LAYOUT_REQUEST:
		break;
	}
	return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* Small frames arrive unaligned. */
	uint8_t *block = memory_alloc(1, 1 + size);
	const uint8_t *bytes = memcpy(block + 1, data, size);
	struct wire_frame frame;
	enum wire_status status = wire_decode(bytes, size, &frame);
	REQUIRE(wire_is_own(bytes, size) == (status != WIRE_FOREIGN));
	if (status == WIRE_OK) {
		uint8_t *again = memory_alloc(1, size);
		REQUIRE(encode(frame, again) == size && memcmp(again, data, size) == 0);
		free(again);
	} else {
		REQUIRE(wire_status_text(status)[0] != '\0');
	}
	free(block);
	return 0;
}
