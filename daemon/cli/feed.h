/* send's way to a pull or sub input. Such a daemon does not say what it rejects, so the feed
 * compares each message with what the daemon announces, and fails instead of sending it. */
#pragma once

#include "cli/peer.h"
#include "layout/layout.h"

/* It starts zeroed. */
struct feed {
	const struct cli *cli;
	const struct peer *peer;
	const struct layout *layout;
	int timeout_ms;
	const char *topic;                    /* Or NULL. */
	size_t other_frames;                  /* Beside the payload. */
	size_t daemon_record, daemon_limit;   /* In bytes; 0 if it has announced nothing. */
	struct structpipe_producer *producer; /* NULL until the first message. */
};

/* What it is given must outlive it. */
int feed_init(struct feed *feed, const struct cli *cli, const struct peer *peer,
	      const struct layout *layout, int timeout_ms, struct error *error);
void feed_finish(struct feed *feed);

/* Sends one message. The first waits for a daemon. */
int feed_send(struct feed *feed, const void *records, size_t count, struct error *error);

/* Waits until everything has been handed over. */
int feed_close(struct feed *feed, struct error *error);
