#include "proto/wire.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

static const uint8_t magic[4] = {0x89, 'S', 'P', 'P'};

/* All little-endian, and naturally aligned, so no packed attribute is needed. */
struct header {
	uint8_t magic[4];
	uint8_t version;
	uint8_t kind;
	uint16_t stream;
};
static_assert(sizeof(struct header) == WIRE_HEADER_SIZE, "wire size changed");
static_assert(offsetof(struct header, stream) == 6, "wire layout changed");

struct sequence_frame {
	struct header header;
	uint64_t run, messages, records;
};
static_assert(sizeof(struct sequence_frame) == WIRE_SEQUENCE_SIZE, "wire size changed");
static_assert(offsetof(struct sequence_frame, records) == 24, "wire layout changed");

struct fingerprint_frame {
	struct header header;
	uint64_t fingerprint;
};
static_assert(sizeof(struct fingerprint_frame) == WIRE_FINGERPRINT_SIZE, "wire size changed");

struct reference_frame {
	struct header header;
	struct wire_reference body;
};
static_assert(sizeof(struct reference_frame) == WIRE_LONG_REFERENCE_SIZE, "wire size changed");
static_assert(offsetof(struct reference_frame, body.in.offset) == 24, "wire layout changed");
static_assert(offsetof(struct reference_frame, body.out) == 32, "wire layout changed");
static_assert(offsetof(struct reference_frame, body.records) == 56, "wire layout changed");
static_assert(offsetof(struct reference_frame, body.room) == WIRE_REFERENCE_SIZE,
	      "wire layout changed");

struct patch_header {
	uint32_t offset, size;
};
static_assert(sizeof(struct patch_header) == WIRE_PATCH_HEADER_SIZE, "wire size changed");

static struct header make_header(enum wire_kind kind, uint16_t stream)
{
	struct header header = {
		.version = WIRE_VERSION,
		.kind = (uint8_t)kind,
		.stream = htole16(stream),
	};
	memcpy(header.magic, magic, sizeof(magic));
	return header;
}

void wire_encode_header(enum wire_kind kind, uint8_t frame[WIRE_HEADER_SIZE])
{
	struct header out = make_header(kind, 0);
	memcpy(frame, &out, sizeof(out));
}

void wire_encode_sequence(const struct wire_sequence *sequence, uint8_t frame[WIRE_SEQUENCE_SIZE])
{
	struct sequence_frame out = {
		.header = make_header(sequence->kind, sequence->stream),
		.run = htole64(sequence->run),
		.messages = htole64(sequence->messages),
		.records = htole64(sequence->records),
	};
	memcpy(frame, &out, sizeof(out));
}

void wire_encode_fingerprint(uint64_t fingerprint, uint8_t frame[WIRE_FINGERPRINT_SIZE])
{
	struct fingerprint_frame out = {make_header(WIRE_FINGERPRINT, 0), htole64(fingerprint)};
	memcpy(frame, &out, sizeof(out));
}

static size_t reference_size(const struct wire_reference *reference)
{
	return reference->room != 0 ? WIRE_LONG_REFERENCE_SIZE : WIRE_REFERENCE_SIZE;
}

size_t wire_encode_reference(const struct wire_reference *reference, uint8_t *frame)
{
	struct reference_frame out = {make_header(WIRE_REFERENCE, 0), *reference};
	out.body.in.offset = htole64(reference->in.offset);
	out.body.out.offset = htole64(reference->out.offset);
	out.body.records = htole64(reference->records);
	out.body.room = htole64(reference->room);
	memcpy(frame, &out, reference_size(reference));
	return reference_size(reference);
}

size_t wire_encode_patch(const struct wire_patch *patch, uint8_t *bytes)
{
	struct patch_header header = {htole32(patch->offset), htole32(patch->size)};
	memcpy(bytes, &header, sizeof(header));
	if (patch->size > 0)
		memcpy(bytes + sizeof(header), patch->data, patch->size);
	return sizeof(header) + patch->size;
}

bool wire_next_patch(struct wire_bytes *patches, struct wire_patch *patch)
{
	struct patch_header header;
	if (patches->size < sizeof(header))
		return false;
	memcpy(&header, patches->data, sizeof(header));
	uint32_t size = le32toh(header.size);
	if (size > patches->size - sizeof(header))
		return false;
	*patch = (struct wire_patch){le32toh(header.offset), size, patches->data + sizeof(header)};
	patches->data += sizeof(header) + size;
	patches->size -= sizeof(header) + size;
	return true;
}

bool wire_has_token(const struct wire_range *range)
{
	static const uint8_t none[WIRE_TOKEN_SIZE];
	return memcmp(range->token, none, sizeof(none)) != 0;
}

bool wire_is_own(const void *bytes, size_t size)
{
	return size >= sizeof(magic) && memcmp(bytes, magic, sizeof(magic)) == 0;
}

static enum wire_status decode_sequence(const void *bytes, size_t size, struct wire_frame *frame)
{
	struct sequence_frame in;
	if (size != sizeof(in))
		return WIRE_WRONG_SIZE;
	memcpy(&in, bytes, sizeof(in));
	frame->sequence = (struct wire_sequence){
		.kind = frame->kind,
		.stream = le16toh(in.header.stream),
		.run = le64toh(in.run),
		.messages = le64toh(in.messages),
		.records = le64toh(in.records),
	};
	return WIRE_OK;
}

static enum wire_status decode_fingerprint(const void *bytes, size_t size, struct wire_frame *frame)
{
	struct fingerprint_frame in;
	if (size != sizeof(in))
		return WIRE_WRONG_SIZE;
	memcpy(&in, bytes, sizeof(in));
	frame->fingerprint = le64toh(in.fingerprint);
	return WIRE_OK;
}

static enum wire_status decode_reference(const void *bytes, size_t size, struct wire_frame *frame)
{
	struct reference_frame in = {0};
	memcpy(&in, bytes, size < sizeof(in) ? size : sizeof(in));
	if (size != reference_size(&in.body))
		return WIRE_WRONG_SIZE;
	frame->reference = in.body;
	frame->reference.in.offset = le64toh(in.body.in.offset);
	frame->reference.out.offset = le64toh(in.body.out.offset);
	frame->reference.records = le64toh(in.body.records);
	frame->reference.room = le64toh(in.body.room);
	return WIRE_OK;
}

static enum wire_status check_patches(struct wire_bytes patches)
{
	for (struct wire_patch patch; patches.size > 0;)
		if (!wire_next_patch(&patches, &patch))
			return WIRE_SHORT_PATCH;
	return WIRE_OK;
}

enum wire_status wire_decode(const void *bytes, size_t size, struct wire_frame *frame)
{
	struct header header;
	if (!wire_is_own(bytes, size))
		return WIRE_FOREIGN;
	if (size < sizeof(header))
		return WIRE_SHORT_HEADER;
	memcpy(&header, bytes, sizeof(header));
	if (header.version != WIRE_VERSION)
		return WIRE_UNKNOWN_VERSION;
	if (header.kind < WIRE_SEQUENCE || header.kind > WIRE_TAG)
		return WIRE_UNKNOWN_KIND;
	if (header.kind > WIRE_END && header.stream != 0)
		return WIRE_RESERVED_SET;

	struct wire_bytes body = {(const uint8_t *)bytes + sizeof(header), size - sizeof(header)};
	frame->kind = (enum wire_kind)header.kind;
	switch (frame->kind) {
	case WIRE_SEQUENCE:
	case WIRE_END:
		return decode_sequence(bytes, size, frame);
	case WIRE_FINGERPRINT:
		return decode_fingerprint(bytes, size, frame);
	case WIRE_LAYOUT_REQUEST:
		return body.size == 0 ? WIRE_OK : WIRE_WRONG_SIZE;
	case WIRE_REFERENCE:
		return decode_reference(bytes, size, frame);
	case WIRE_PARAMS:
		frame->patches = body;
		return check_patches(body);
	case WIRE_TAG:
		frame->tag = body;
		break;
	}
	return WIRE_OK;
}

const char *wire_status_text(enum wire_status status)
{
	static const char *const texts[] = {
		[WIRE_OK] = "is well formed",
		[WIRE_FOREIGN] = "does not begin with structpipe's magic",
		[WIRE_SHORT_HEADER] = "is shorter than its header",
		[WIRE_UNKNOWN_VERSION] = "has an unknown version",
		[WIRE_UNKNOWN_KIND] = "is of an unknown kind",
		[WIRE_RESERVED_SET] = "has reserved bytes that are not zero",
		[WIRE_WRONG_SIZE] = "has the wrong size for its kind",
		[WIRE_SHORT_PATCH] = "ends in the middle of a parameter patch",
	};
	return texts[status];
}

bool wire_decode_sequence(const void *frame, size_t size, struct wire_sequence *sequence)
{
	struct wire_frame own;
	if (wire_decode(frame, size, &own) != WIRE_OK ||
	    (own.kind != WIRE_SEQUENCE && own.kind != WIRE_END))
		return false;
	*sequence = own.sequence;
	return true;
}
