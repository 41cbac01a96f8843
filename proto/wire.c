#include "proto/wire.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

static const uint8_t magic[4] = {0x89, 'S', 'P', 'P'};

/* Little-endian, and naturally aligned, so no packed attribute is needed. */
struct sequence_frame {
	uint8_t magic[4];
	uint8_t version;
	uint8_t kind;
	uint16_t stream;
	uint64_t run, messages, records;
};
static_assert(sizeof(struct sequence_frame) == WIRE_SEQUENCE_SIZE, "wire size changed");
static_assert(offsetof(struct sequence_frame, stream) == 6, "wire layout changed");
static_assert(offsetof(struct sequence_frame, records) == 24, "wire layout changed");

void wire_encode_sequence(const struct wire_sequence *sequence, uint8_t frame[WIRE_SEQUENCE_SIZE])
{
	struct sequence_frame out = {
		.version = WIRE_VERSION,
		.kind = (uint8_t)sequence->kind,
		.stream = htole16(sequence->stream),
		.run = htole64(sequence->run),
		.messages = htole64(sequence->messages),
		.records = htole64(sequence->records),
	};
	memcpy(out.magic, magic, sizeof(magic));
	memcpy(frame, &out, sizeof(out));
}

bool wire_decode_sequence(const void *frame, size_t size, struct wire_sequence *sequence)
{
	struct sequence_frame in;
	if (size != sizeof(in))
		return false;
	memcpy(&in, frame, sizeof(in));
	if (memcmp(in.magic, magic, sizeof(magic)) != 0 || in.version != WIRE_VERSION ||
	    (in.kind != WIRE_SEQUENCE && in.kind != WIRE_END))
		return false;
	*sequence = (struct wire_sequence){
		.kind = (enum wire_kind)in.kind,
		.stream = le16toh(in.stream),
		.run = le64toh(in.run),
		.messages = le64toh(in.messages),
		.records = le64toh(in.records),
	};
	return true;
}
