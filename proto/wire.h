/* structpipe's own frames. docs/protocol.md specifies them byte by byte.
 * Nothing here allocates or keeps state, and frames may have any alignment. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WIRE_VERSION 1
#define WIRE_HEADER_SIZE 8
#define WIRE_SEQUENCE_SIZE 32
#define WIRE_FINGERPRINT_SIZE 16
#define WIRE_REFERENCE_SIZE 64
#define WIRE_LONG_REFERENCE_SIZE 72 /* With a room. */
#define WIRE_PATCH_HEADER_SIZE 8
#define WIRE_TOKEN_SIZE 16

/* How the one status begins after which a client may send the same request again. */
#define WIRE_STALE_TOKEN_STATUS "ERROR: unknown shared-memory token"

enum wire_kind {
	WIRE_SEQUENCE = 1,
	WIRE_END = 2, /* A sequence frame whose counts are the stream's totals. */
	WIRE_FINGERPRINT = 3,
	WIRE_LAYOUT_REQUEST = 4,
	WIRE_REFERENCE = 5,
	WIRE_PARAMS = 6,
	WIRE_TAG = 7,
};

/* A stream is the messages of one topic in one run of the daemon. */
struct wire_sequence {
	enum wire_kind kind;
	uint16_t stream;
	uint64_t run;
	uint64_t messages, records; /* In the stream before this message. */
};

struct wire_range {
	uint8_t token[WIRE_TOKEN_SIZE];
	uint64_t offset; /* Bytes from the start of the region. */
};

struct wire_reference {
	struct wire_range in, out;
	uint64_t records;
	uint64_t room; /* For results. 0 means one for each record, and is left out of the frame. */
};

/* Points into the frame that it was decoded from. */
struct wire_bytes {
	const uint8_t *data;
	size_t size;
};

/* Bytes to put at an offset in Params. */
struct wire_patch {
	uint32_t offset, size;
	const void *data;
};

struct wire_frame {
	enum wire_kind kind;
	union {
		struct wire_sequence sequence; /* Also for WIRE_END. */
		uint64_t fingerprint;
		struct wire_reference reference;
		struct wire_bytes patches;
		struct wire_bytes tag;
	};
};

enum wire_status {
	WIRE_OK,
	WIRE_FOREIGN, /* Not one of ours. Every later status is a malformed frame. */
	WIRE_SHORT_HEADER,
	WIRE_UNKNOWN_VERSION,
	WIRE_UNKNOWN_KIND,
	WIRE_RESERVED_SET,
	WIRE_WRONG_SIZE,
	WIRE_SHORT_PATCH,
};

/* Whether the bytes begin with the magic. */
bool wire_is_own(const void *bytes, size_t size);

/* frame is meaningful only after WIRE_OK. */
enum wire_status wire_decode(const void *bytes, size_t size, struct wire_frame *frame);

/* Follows "the frame ", as in "has an unknown version". */
const char *wire_status_text(enum wire_status status);

/* Takes the first patch off patches. False when no whole one is left. */
bool wire_next_patch(struct wire_bytes *patches, struct wire_patch *patch);

/* False for the all-zero token. */
bool wire_has_token(const struct wire_range *range);

void wire_encode_sequence(const struct wire_sequence *sequence, uint8_t frame[WIRE_SEQUENCE_SIZE]);
void wire_encode_fingerprint(uint64_t fingerprint, uint8_t frame[WIRE_FINGERPRINT_SIZE]);

/* Returns the frame's size, which is the longer one only with a room. */
size_t wire_encode_reference(const struct wire_reference *reference, uint8_t *frame);

/* The whole of a layout request, or the start of a parameters or tag frame. */
void wire_encode_header(enum wire_kind kind, uint8_t frame[WIRE_HEADER_SIZE]);

/* Writes WIRE_PATCH_HEADER_SIZE + patch->size bytes, and returns that number. */
size_t wire_encode_patch(const struct wire_patch *patch, uint8_t *bytes);

/* False for any other frame, one of an unknown version included. */
bool wire_decode_sequence(const void *frame, size_t size, struct wire_sequence *sequence);
