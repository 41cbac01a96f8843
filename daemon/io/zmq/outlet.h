/* An outlet decides what becomes of each finished message: the output's rules for pub and push, or
 * a router's for replies. Loop thread only. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "io/zmq/buffer.h"
#include "io/zmq/channel.h"
#include "io/zmq/message.h"
#include "settings/settings.h"

enum delivery {
	DELIVERY_SENT,
	/* Offer the same message again, unchanged, once the outlet is ready. */
	DELIVERY_AWAITS_CONSUMER,
	DELIVERY_AWAITS_ROOM,
	/* Dropped. */
	DELIVERY_NO_CONSUMER,
	DELIVERY_CONSUMER_FULL,
	DELIVERY_UNWANTED,
	DELIVERY_CLIENT_GONE,
	DELIVERY_CLIENT_STALLED,
};

struct outlet;

struct outlet_ops {
	enum delivery (*send)(struct outlet *self, struct message *message);
	/* Takes the place of send for a rejected message, which has an empty result and had that
	 * many records accepted. Never waits. */
	void (*reject)(struct outlet *self, struct message *message, size_t records,
		       const char *cause);
	/* Whether a message that had to wait should be offered again. Must be called before the
	 * loop sleeps, with waiting telling if there is one: it arranges the wake-up. */
	bool (*ready)(struct outlet *self, bool waiting);
	/* Sends what marks the end of the stream. False if it has to be called again. */
	bool (*end)(struct outlet *self);
	void (*destroy)(struct outlet *self);
};

struct outlet {
	const struct outlet_ops *ops;
};

struct outlet *outlet_output_create(uv_loop_t *loop, struct channel *channel,
				    struct buffer_pool *buffers, const struct settings *settings);
struct outlet *outlet_router_create(struct channel *channel, struct buffer_pool *buffers,
				    const struct settings *settings);
