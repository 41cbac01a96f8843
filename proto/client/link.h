/* A client's dealings with one endpoint: whether its daemon is alive, and pieces to and from it. */
#pragma once

#include "proto/client/sharing.h"
#include "proto/client/terms.h"
#include "proto/client/work.h"
#include "proto/port.h"

/* What all of a client's links have in common. */
struct link_common {
	struct structpipe_client_options options; /* With defaults, without strings. */
	struct port_context context;
	struct terms first; /* Of the first daemon that was accepted. */
	struct work work;
	struct region_list regions;
	struct port_message received;
};

enum link_state {
	LINK_CLOSED,
	LINK_ASKING, /* For the layouts: on a new socket, or of a daemon that has gone silent. */
	LINK_READY,
	LINK_REFUSED, /* Its daemon serves something else. */
};

struct link {
	struct link_common *common;
	size_t index;
	char *endpoint;
	enum link_state state;
	struct port port;
	bool connected;
	int64_t due_ms; /* When to reopen, to ask again, or to take the daemon for silent. */
	struct terms terms;
	struct sharing sharing;
	struct structpipe_error problem; /* Why it is not ready. */
	struct structpipe_endpoint_status status;
};

/* link_finish is due even if this fails. */
int link_init(struct link *link, struct link_common *common, size_t index, const char *endpoint,
	      struct structpipe_error *error);
void link_finish(struct link *link);

/* Takes in replies and news, and takes work back from a daemon that is gone or silent. */
void link_update(struct link *link);

/* How many more pieces it can be sent. */
size_t link_room(const struct link *link);

/* Sends as much of a waiting piece as makes one request. If the daemon has yet to attach its
 * memory, the piece goes on waiting and the link has no room until then. */
void link_send(struct link *link, struct piece *piece);
