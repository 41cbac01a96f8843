/* How records lie in a payload, on any transport: input.header and the framing settings. Any
 * thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "settings/settings.h"

#define FRAMING_MAX_DATAGRAM 65507 /* Bytes of payload, over IPv4. */
#define FRAMING_GNURADIO_HINT                                                                      \
	"the payload starts with the header of GNU Radio's pass_tags; set input.framing = "        \
	"gnuradio"

struct framing {
	enum framing_kind kind;
	size_t header, record_size;
};

static inline struct framing framing_of(const struct input_settings *settings, size_t record_size)
{
	return (struct framing){settings->framing, settings->header, record_size};
}

/* Whether a payload is its records and nothing else. */
static inline bool framing_is_plain(const struct framing *framing)
{
	return framing->kind == FRAMING_RECORDS && framing->header == 0;
}

/* What a payload holds. It points into that. */
struct contents {
	const uint8_t *body; /* After the headers. */
	size_t size, count;
	size_t tags_size; /* Of GNU Radio's header, which is just before the body. */
	bool in_place;    /* The body is the records. Otherwise they have to be unpacked. */
	bool hides_tags;  /* It starts with GNU Radio's header, which the framing takes for records.
			   */
};

/* Fails, naming the cause, unless the whole payload fits. An empty one holds no records. */
int framing_read(const struct framing *framing, const void *payload, size_t size,
		 struct contents *contents, struct error *error);

/* Copies all the records out, and fills short ones with zeros. */
void framing_unpack(const struct framing *framing, const struct contents *contents, void *records);

/* The other way. Returns the most records that a payload of size bytes can hold. */
size_t framing_capacity(const struct framing *framing, size_t size);
size_t framing_size(const struct framing *framing, size_t count);

/* input.header is zeros. position is that of the first record in its stream. */
void framing_pack(const struct framing *framing, const void *records, size_t count,
		  uint64_t position, void *payload);
