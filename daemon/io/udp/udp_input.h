/* udp:// endpoints as the flow's input. */
#pragma once

#include "flow/flow.h"

/* The input takes no datagram until it listens. On failure there is nothing to destroy. */
int udp_input_create(struct flow *flow, struct input **created, struct error *error);
int udp_input_listen(struct input *self, struct error *error);
