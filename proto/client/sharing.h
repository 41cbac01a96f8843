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
	struct structpipe_error problem; /* The last reason for not sharing, or "". */
};

void sharing_init(struct sharing *sharing);

/* Closes the connection, which detaches everything. The next attach starts afresh. */
void sharing_reset(struct sharing *sharing);

/* Whether the daemon has closed the connection, and so will not touch our memory again. */
bool sharing_ended(const struct sharing *sharing);

/* How the daemon that gave terms knows address, which lies in region. The first time, this attaches
 * the region and waits for the daemon. False if the daemon has to be sent the bytes. */
bool sharing_locate(struct sharing *sharing, const struct terms *terms, const struct region *region,
		    const void *address, struct wire_range *range);

/* region may be NULL, or not attached. */
void sharing_detach(struct sharing *sharing, const struct region *region);
