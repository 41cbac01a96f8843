/* The topic prefixes that a pub socket's subscribers have asked for. It starts zeroed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/table.h"
#include "io/zmq/channel.h"

struct subscriptions {
	struct table prefixes;
	size_t longest; /* No prefix is longer. */
	uint64_t added; /* How many prefixes there have been. */
};

/* Applies the subscriptions and cancellations that are waiting on the channel. */
void subscriptions_read(struct subscriptions *subscriptions, struct channel *channel);

/* Whether a prefix matches that has been there ever since added had the value since. */
bool subscriptions_match(const struct subscriptions *subscriptions, const void *topic, size_t size,
			 uint64_t since);

void subscriptions_finish(struct subscriptions *subscriptions);
