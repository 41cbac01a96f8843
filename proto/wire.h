/* structpipe's own frames. docs/protocol.md specifies them byte by byte. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WIRE_VERSION 1
#define WIRE_SEQUENCE_SIZE 32

enum wire_kind {
	WIRE_SEQUENCE = 1,
	WIRE_END = 2, /* A sequence frame whose counts are the stream's totals. */
};

/* A stream is the messages of one topic in one run of the daemon. */
struct wire_sequence {
	enum wire_kind kind;
	uint16_t stream;
	uint64_t run;
	uint64_t messages, records; /* In the stream before this message. */
};

void wire_encode_sequence(const struct wire_sequence *sequence, uint8_t frame[WIRE_SEQUENCE_SIZE]);

/* False for any other frame, one of an unknown version included. */
bool wire_decode_sequence(const void *frame, size_t size, struct wire_sequence *sequence);
