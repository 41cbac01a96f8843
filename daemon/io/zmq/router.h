/* Replies to a router's clients. It never waits, so one client cannot stall the others. */
#pragma once

#include "flow/flow.h"
#include "io/zmq/channel.h"

/* The channel is the input's, and the output closes it. */
struct output *router_create(struct flow *flow, struct channel *channel);
