/* A chunk's results: room for them before the engine has it, and its payloads afterwards. */
#pragma once

#include "flow/chunk.h"

struct results_config {
	struct buffer_pool *buffers;
	size_t limit; /* On the bytes that a message may give to one tap. */
	bool copies;  /* An output needs the first tap's results even if the input gives them a
			 place. */
};

/* For every tap. It may reject the chunk. */
void results_make_room(const struct results_config *config, const struct transform *transform,
		       struct chunk *chunk);

/* A rejected chunk is left with only the results of windows, which are those of other chunks too.
 */
void results_collect(const struct results_config *config, const struct transform *transform,
		     struct chunk *chunk);
