/* The records in a capture's payloads. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "io/file/decoder.h"

struct capture_decoder {
	struct decoder decoder;
	struct source *source;
	const struct read_options *options;
	struct framing framing;
	struct capture *capture;
	/* The records of a payload that was more than the caller had room for. */
	uint8_t *rest;
	size_t rest_first, rest_count;
	bool ended;
	int rc; /* Once it has ended, or the source has failed. */
	struct error error;
};

static struct capture_decoder *decoder_of(struct decoder *self)
{
	return CONTAINER_OF(self, struct capture_decoder, decoder);
}

static ssize_t read_source(void *cookie, char *bytes, size_t size)
{
	struct capture_decoder *self = cookie;
	ssize_t got = source_read(self->source, bytes, size, 1, &self->error);
	if (got >= 0)
		return got;
	self->rc = (int)got;
	return -1;
}

static bool next_payload(struct capture_decoder *self, struct captured *payload,
			 struct contents *contents)
{
	struct error error;
	int rc = self->ended ? 0 : capture_next(self->capture, payload, contents, &error);
	if (rc == -ENODATA && self->options->drops_tail) {
		log_warning("%s", error.text);
	} else if (rc < 0 && self->rc == 0) {
		self->rc = rc;
		self->error = error;
	}
	self->ended = rc <= 0;
	return rc > 0;
}

static int read_payload(struct decoder *decoder, struct captured *payload, size_t *records,
			struct error *error)
{
	struct capture_decoder *self = decoder_of(decoder);
	struct contents contents;
	if (!next_payload(self, payload, &contents)) {
		*error = self->error;
		return self->rc;
	}
	*records = contents.count;
	return 1;
}

static size_t take_rest(struct capture_decoder *self, void *records, size_t capacity)
{
	const size_t size = self->framing.record_size;
	size_t count = MIN(capacity, self->rest_count - self->rest_first);
	if (count > 0)
		memcpy(records, self->rest + self->rest_first * size, count * size);
	self->rest_first += count;
	return count;
}

static ssize_t read_records(struct decoder *decoder, void *records, size_t capacity,
			    struct error *error)
{
	struct capture_decoder *self = decoder_of(decoder);
	const size_t size = self->framing.record_size;
	size_t count = take_rest(self, records, capacity);
	struct captured payload;
	struct contents contents;
	while (count < capacity &&
	       (count == 0 || (!self->options->by_payload && source_is_ready(self->source))) &&
	       next_payload(self, &payload, &contents)) {
		uint8_t *to = (uint8_t *)records + count * size;
		if (contents.count <= capacity - count) {
			framing_unpack(&self->framing, &contents, to);
			count += contents.count;
			continue;
		}
		free(self->rest);
		if ((self->rest = reallocarray(NULL, contents.count, size)) == NULL)
			return error_set(error, ENOMEM,
					 "no memory for the %zu records of a payload",
					 contents.count);
		framing_unpack(&self->framing, &contents, self->rest);
		self->rest_first = 0;
		self->rest_count = contents.count;
		count += take_rest(self, to, capacity - count);
	}
	if (count > 0)
		return (ssize_t)count;
	*error = self->error;
	return self->rc;
}

static void destroy(struct decoder *decoder)
{
	capture_close(decoder_of(decoder)->capture);
	free(decoder_of(decoder)->rest);
	free(decoder_of(decoder));
}

int decoder_open_capture(struct source *source, const struct layout *layout,
			 const struct read_options *options, struct decoder **decoder,
			 struct error *error)
{
	struct capture_decoder *self = memory_alloc(1, sizeof(*self));
	self->decoder = (struct decoder){
		.read = read_records, .read_payload = read_payload, .destroy = destroy};
	self->source = source;
	self->options = options;
	self->framing = (struct framing){options->framing, options->header, layout->size};
	*decoder = &self->decoder;
	FILE *file = fopencookie(self, "r", (cookie_io_functions_t){.read = read_source});
	REQUIRE(file != NULL);
	return capture_open(file,
			    &(struct capture_config){source->name, self->framing, options->port},
			    &self->capture, error);
}
