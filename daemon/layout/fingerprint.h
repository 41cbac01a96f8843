/* The number by which a sender and the daemon tell that they mean the same record. Any thread. */
#pragma once

#include <stdint.h>

#include "layout/layout.h"
#include "proto/structpipe.h"

/* The fields that a fingerprint is made of, in the order declared. */
struct fingerprint_fields {
	struct structpipe_field *items; /* Own their names. */
	size_t count;
};

void fingerprint_fields_init(struct fingerprint_fields *fields, const struct layout *layout);
void fingerprint_fields_finish(struct fingerprint_fields *fields);

/* docs/protocol.md defines it. It is not quick, so keep the result. */
uint64_t layout_fingerprint(const struct layout *layout);
