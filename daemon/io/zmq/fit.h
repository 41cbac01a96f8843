/* Whether records that are written in one layout can be read in another. Names may change and
 * records may be regrouped; docs/protocol.md has the rules. Any thread. */
#pragma once

#include "base/error.h"
#include "io/zmq/announcement.h"

enum fit {
	FIT_GOOD,
	FIT_DOUBTFUL, /* The bytes are read differently, in a way that can be meant. */
	FIT_BAD,
};

enum fit_role {
	FIT_WE_WRITE,
	FIT_WE_READ,
};

/* Unless it is good, cause names the worst difference. It holds none of the peer's text. */
enum fit fit_compare(const struct announcement *ours, const struct announcement *theirs,
		     enum fit_role role, struct error *cause);
