/* send's way to a daemon that gives no results back: one for each transport. */
#pragma once

#include "cli/cli.h"
#include "io/capture/packet.h"
#include "layout/layout.h"

struct feed;

struct feed_ops {
	/* One message, which holds so many records. The first may wait for a daemon. */
	int (*send)(struct feed *self, const struct captured *payload, size_t records,
		    struct error *error);
	/* Waits until everything has been handed over. */
	int (*close)(struct feed *self, struct error *error);
	void (*destroy)(struct feed *self);
};

struct feed {
	const struct feed_ops *ops;
	size_t usual_bytes, most_bytes; /* Of a payload. */
	bool lacks_back_pressure;
};

/* It outlives the feed. */
struct feed_config {
	const struct cli *cli;
	const struct layout *layout;
	int timeout_ms; /* Or 0 for the default. */
};

/* *feed is to be destroyed even on failure. */
int feed_open_socket(const struct feed_config *config, struct feed **feed, struct error *error);
int feed_open_udp(const struct feed_config *config, struct feed **feed, struct error *error);
int feed_open_topics(const struct feed_config *config, struct feed **feed, struct error *error);
