/* Shared memory: the sealed memfds that clients have attached, each known by a random token.
 * Mapping and pinning happen on libuv's threads; the calls here belong to the loop's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <uv.h>

#include "base/error.h"
#include "base/settings.h"
#include "engine/engine.h"
#include "proto/wire.h"

struct regions;
struct region;

struct region_totals {
	size_t count, bytes;
};

/* Bytes inside a region, which stays mapped until they are released. It starts zeroed. */
struct region_span {
	struct region *region;
	unsigned char *bytes;
	size_t offset, size;
};

/* Gets the token, or NULL and the cause. */
typedef void region_attached_fn(void *owner, const uint8_t *token, const char *failure);

struct regions *regions_create(uv_loop_t *loop, struct engine *engine,
			       const struct shared_memory_settings *settings);

/* Every owner has gone and every span is released. Runs the loop until all is unmapped. */
void regions_destroy(struct regions *regions);

/* Takes fd, even on failure. On 0, attached runs later, unless the owner has gone by then. */
int regions_attach(struct regions *regions, int fd, void *owner, region_attached_fn *attached,
		   struct error *error);
int regions_detach(struct regions *regions, const uint8_t token[WIRE_TOKEN_SIZE], const void *owner,
		   struct error *error);
void regions_forget_owner(struct regions *regions, const void *owner);

struct region_totals regions_totals(const struct regions *regions);

/* -ENOENT for an unknown token, -ERANGE for bytes out of bounds. */
int regions_acquire(struct regions *regions, const struct wire_range *range, size_t size,
		    struct region_span *span, struct error *error);
void region_span_release(struct region_span *span);

/* Also when one memfd was attached twice. */
bool region_spans_overlap(const struct region_span *left, const struct region_span *right);
