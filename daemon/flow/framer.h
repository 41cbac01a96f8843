/* Puts an output's records into payloads of its output.framing. Loop thread only. */
#pragma once

#include "flow/flow.h"

struct framer {
	const struct output_settings *settings;
	struct buffer_pool *buffers;
	bool maps_one_to_one;
	bool warned;
};

struct framer framer_make(struct flow *flow, const struct output_settings *settings);

/* A new buffer with the payload for records, which are size bytes of what the output gets of the
 * chunk, or NULL if there is no memory. position is the number of the first in the output's stream.
 * Only for a framing other than FRAMING_RECORDS. */
struct buffer *framer_wrap(struct framer *framer, const struct chunk *chunk, const void *records,
			   size_t size, uint64_t position);
