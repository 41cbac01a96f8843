/* What reader.c needs of each format. */
#pragma once

#include "io/capture/capture.h"
#include "io/file/format.h"
#include "io/file/source.h"
#include "layout/layout.h"

#define DECODER_TAIL_HINT "; if its writer was killed, --drop-tail reads the records before that"

struct decoder {
	/* As reader_read. */
	ssize_t (*read)(struct decoder *self, void *records, size_t capacity, struct error *error);
	/* As reader_read_payload; NULL except for a capture. */
	int (*read_payload)(struct decoder *self, struct captured *payload, size_t *records,
			    struct error *error);
	void (*destroy)(struct decoder *self);
	uint64_t empty_rows; /* Skipped so far. */
};

/* Each reads as far as the first record. The arguments outlive the decoder, which is set, and is
 * to be destroyed, even on failure. */
int decoder_open_csv(struct source *source, const struct layout *layout,
		     const struct read_options *options, struct decoder **decoder,
		     struct error *error);
int decoder_open_npy(struct source *source, const struct layout *layout,
		     const struct read_options *options, struct decoder **decoder,
		     struct error *error);
int decoder_open_capture(struct source *source, const struct layout *layout,
			 const struct read_options *options, struct decoder **decoder,
			 struct error *error);
