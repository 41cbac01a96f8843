/* Ends for a flow that need no socket. Records are uint32_t. The test owns both. */
#pragma once

#include "flow/flow.h"

/* Set the fields from flow to fails_at. Chunk k holds k % 10 records, and the records count up
 * from 0 across chunks. */
struct generator {
	struct input input;
	struct flow *flow;
	size_t chunks;
	size_t rejects_every; /* Or 0. Such a chunk has no records. */
	size_t fails_at;      /* The chunk in whose place it fails the flow, or 0. */

	size_t read, settled;
	uint32_t records;
	bool destroyed;
};

struct input *generator_open(struct generator *generator);

/* Discards records after adding them to a digest that depends on their order. */
struct discarder {
	struct output output;
	enum outcome answer; /* To each chunk; the test may change it at any time. */
	enum output_source from;

	uint64_t digest;
	size_t chunks, skipped, given_up;
	bool destroyed;
};

struct output *discarder_open(struct discarder *discarder);

static inline uint64_t digest_add(uint64_t digest, uint32_t record)
{
	return digest * 1000003 + record + 1;
}
