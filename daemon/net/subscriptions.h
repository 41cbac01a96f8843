/* The topic prefixes that a pub socket's subscribers have asked for. It starts zeroed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/table.h"
#include "net/channel.h"

struct subscriptions {
	struct table prefixes;
	size_t longest; /* No prefix is longer. */
};

/* Applies the subscriptions and cancellations that are waiting on the channel. */
void subscriptions_read(struct subscriptions *subscriptions, struct channel *channel);

bool subscriptions_match(const struct subscriptions *subscriptions, const void *topic, size_t size);
void subscriptions_finish(struct subscriptions *subscriptions);
