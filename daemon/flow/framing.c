#include "flow/framing.h"

#include <errno.h>
#include <string.h>

#include "flow/gnuradio.h"

/* Of the length before each record; 0 if there is none. */
static size_t prefix_size(enum framing_kind kind)
{
	return kind >= FRAMING_LENGTH32BE ? 4 : kind >= FRAMING_LENGTH16BE ? 2 : 0;
}

static unsigned shift_of_byte(enum framing_kind kind, size_t index)
{
	bool is_big_endian = kind == FRAMING_LENGTH16BE || kind == FRAMING_LENGTH32BE;
	return 8 * (unsigned)(is_big_endian ? prefix_size(kind) - 1 - index : index);
}

static size_t read_length(enum framing_kind kind, const uint8_t *bytes)
{
	size_t length = 0;
	for (size_t i = 0; i < prefix_size(kind); i++)
		length |= (size_t)bytes[i] << shift_of_byte(kind, i);
	return length;
}

static int count_prefixed(const struct framing *framing, struct contents *contents,
			  struct error *error)
{
	const size_t prefix = prefix_size(framing->kind);
	for (size_t at = 0; at < contents->size; contents->count++) {
		size_t left = contents->size - at;
		if (left < prefix)
			return error_set(error, EBADMSG,
					 "the payload ends inside the length at byte %zu",
					 framing->header + at);
		size_t length = read_length(framing->kind, contents->body + at);
		if (length > left - prefix)
			return error_set(
				error, EBADMSG,
				"the length at byte %zu is %zu, but only %zu bytes follow it",
				framing->header + at, length, left - prefix);
		if (length > framing->record_size)
			return error_set(
				error, EBADMSG,
				"the length at byte %zu is %zu, but a record has %zu bytes",
				framing->header + at, length, framing->record_size);
		at += prefix + length;
	}
	return 0;
}

static int count_whole(const struct framing *framing, size_t size, struct contents *contents,
		       struct error *error)
{
	contents->in_place = true;
	contents->count = contents->size / framing->record_size;
	if (contents->size % framing->record_size == 0)
		return 0;
	error_format(error, "a payload of %zu bytes", size);
	if (contents->size < size)
		error_append(error, ", less a header of %zu,", size - contents->size);
	error_append(error, " is not a whole number of %zu-byte records%s", framing->record_size,
		     contents->hides_tags ? ": " FRAMING_GNURADIO_HINT : "");
	return -EBADMSG;
}

int framing_read(const struct framing *framing, const void *payload, size_t size,
		 struct contents *contents, struct error *error)
{
	*contents = (struct contents){payload, .in_place = true};
	if (size == 0)
		return 0;
	if (size < framing->header)
		return error_set(error, EBADMSG,
				 "a payload of %zu bytes is shorter than input.header, %zu", size,
				 framing->header);
	contents->body += framing->header;
	contents->size = size - framing->header;
	if (framing->kind == FRAMING_GNURADIO) {
		contents->tags_size = gnuradio_measure_header(contents->body, contents->size);
		if (contents->tags_size == 0)
			return error_set(
				error, EBADMSG,
				"the payload does not start with a whole header of GNU "
				"Radio's; framing = gnuradio is for blocks with pass_tags");
		contents->body += contents->tags_size;
		contents->size -= contents->tags_size;
	}
	contents->hides_tags =
		framing_is_plain(framing) && gnuradio_measure_header(payload, size) > 0;
	if (framing->kind <= FRAMING_GNURADIO)
		return count_whole(framing, size, contents, error);
	contents->in_place = false;
	if (framing->kind != FRAMING_SINGLE)
		return count_prefixed(framing, contents, error);
	contents->count = contents->size > 0;
	if (contents->size <= framing->record_size)
		return 0;
	return error_set(error, EBADMSG, "%zu bytes are too many for a single record of %zu",
			 contents->size, framing->record_size);
}

void framing_unpack(const struct framing *framing, const struct contents *contents, void *records)
{
	if (contents->in_place) {
		memcpy(records, contents->body, contents->size);
		return;
	}
	const size_t prefix = prefix_size(framing->kind);
	const uint8_t *from = contents->body;
	memset(records, 0, contents->count * framing->record_size);
	for (size_t i = 0; i < contents->count; i++) {
		size_t length = prefix > 0 ? read_length(framing->kind, from) : contents->size;
		memcpy((uint8_t *)records + i * framing->record_size, from + prefix, length);
		from += prefix + length;
	}
}

size_t framing_size(const struct framing *framing, size_t count)
{
	return framing->header + (framing->kind == FRAMING_GNURADIO ? GNURADIO_BARE_HEADER : 0) +
	       count * (prefix_size(framing->kind) + framing->record_size);
}

size_t framing_capacity(const struct framing *framing, size_t size)
{
	const size_t prefix = prefix_size(framing->kind), headers = framing_size(framing, 0);
	if (size < headers || (prefix > 0 && framing->record_size >> 8 * prefix != 0))
		return 0;
	size_t count = (size - headers) / (prefix + framing->record_size);
	return framing->kind == FRAMING_SINGLE ? MIN(count, 1) : count;
}

void framing_pack(const struct framing *framing, const void *records, size_t count,
		  uint64_t position, void *payload)
{
	const size_t prefix = prefix_size(framing->kind), size = framing->record_size;
	uint8_t *to = (uint8_t *)payload + framing_size(framing, 0);
	memset(payload, 0, framing->header);
	if (framing->kind == FRAMING_GNURADIO)
		gnuradio_write_header(position, to - GNURADIO_BARE_HEADER);
	if (prefix == 0)
		memcpy(to, records, count * size);
	for (size_t i = 0; prefix > 0 && i < count; i++) {
		for (size_t k = 0; k < prefix; k++)
			*to++ = (uint8_t)(size >> shift_of_byte(framing->kind, k));
		to = mempcpy(to, (const uint8_t *)records + i * size, size);
	}
}
