/* Shared memory: the sealed memfds that clients have attached, each known by a random token.
 * Mapping and pinning happen on libuv's threads; the calls here belong to the loop's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <uv.h>

#include "base/error.h"
#include "engine/engine.h"
#include "proto/wire.h"
#include "settings/settings.h"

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

/* These run later, never inside a call below, and not once the owner is forgotten. */
struct region_callbacks {
	/* Gets the token, or NULL and the cause. */
	void (*attached)(void *owner, const uint8_t *token, const char *failure);
	/* A detached region is unmapped, so nothing will read or write it again. */
	void (*unmapped)(void *owner);
};

struct regions *regions_create(uv_loop_t *loop, struct engine *engine,
			       const struct shared_memory_settings *settings);

/* Every owner is forgotten and every span is released. Frees it and calls closed once all is
 * unmapped, which may be at once. Accepts NULL. */
void regions_close(struct regions *regions, void (*closed)(void *context), void *context);

/* Takes fd, even on failure. On 0, attached follows, unless the region is detached first. */
int regions_attach(struct regions *regions, int fd, void *owner,
		   const struct region_callbacks *callbacks, struct error *error);

/* The token stops working at once. The region stays mapped for the spans that are in use. */
int regions_detach(struct regions *regions, const uint8_t token[WIRE_TOKEN_SIZE], const void *owner,
		   struct error *error);
void regions_detach_all(struct regions *regions, const void *owner);

/* Whether a region that the owner has detached is still mapped. */
bool regions_detaching(const struct regions *regions, const void *owner);

/* Detaches them all, and stops the callbacks. */
void regions_forget_owner(struct regions *regions, const void *owner);

struct region_totals regions_totals(const struct regions *regions);

/* -ENOENT for an unknown token, -ERANGE for bytes out of bounds. */
int regions_acquire(struct regions *regions, const struct wire_range *range, size_t size,
		    struct region_span *span, struct error *error);
void region_span_release(struct region_span *span);

/* Also when one memfd was attached twice. */
bool region_spans_overlap(const struct region_span *left, const struct region_span *right);
