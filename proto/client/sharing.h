/* One daemon's control connection, and the regions attached over it. */
#pragma once

#include "proto/client/region.h"
#include "proto/client/terms.h"
#include "proto/wire.h"

struct sharing {
	int fd;         /* Or -1. */
	char *instance; /* Of the daemon that fd is meant to reach. */
	bool unusable;  /* No more requests can be made until sharing_reset. */
	LIST_HEAD(, attachment) attachments;
	struct attachment *asking;       /* Of the request that is unanswered, or NULL. */
	int64_t due_ms;                  /* When to give up on that. */
	struct structpipe_error problem; /* The last reason for not sharing, or "". */
};

void sharing_init(struct sharing *sharing);

/* Closes the connection, which detaches everything. The next attach starts afresh. */
void sharing_reset(struct sharing *sharing);

/* Whether the daemon has closed the connection, and so will not touch our memory again. */
bool sharing_ended(const struct sharing *sharing);

/* Reads the daemon's reply, if it has come, and asks for the next detach that is due. */
void sharing_update(struct sharing *sharing);

/* Updates until no request is unanswered, or the deadline. Nothing else here waits. */
void sharing_settle(struct sharing *sharing, int64_t deadline_ms);

/* Works towards attaching region, which may be NULL, to the daemon that gave terms. False while a
 * request is unanswered; then try again later. */
bool sharing_prepare(struct sharing *sharing, const struct terms *terms,
		     const struct region *region);

/* How that daemon knows address, which lies in the prepared region. False if it has to be sent the
 * bytes. */
bool sharing_locate(const struct sharing *sharing, const struct terms *terms,
		    const struct region *region, const void *address, struct wire_range *range);

/* region may be NULL, or not attached. */
void sharing_detach(struct sharing *sharing, const struct region *region);
