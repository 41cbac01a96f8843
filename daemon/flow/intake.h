/* Makes a payload the records of a chunk, for any input that receives payloads. Loop thread only.
 */
#pragma once

#include "flow/flow.h"
#include "flow/framing.h"

struct intake {
	struct framing framing;
	size_t max_message;
	struct buffer_pool *buffers;
	struct log_limit tags_log;
};

struct intake intake_make(struct flow *flow);

/* Points the chunk's job at the records, which lie in the payload unless the chunk has them as
 * unpacked. On failure it sets the chunk's reason. */
int intake_take(struct intake *intake, struct chunk *chunk, const void *payload, size_t size,
		struct error *error);

/* As input_ops.keep, by a copy: of the records, or of the payload if that was rejected. */
bool intake_keep(struct intake *intake, struct chunk *chunk, const void *payload, size_t size);
