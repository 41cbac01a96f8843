/* The input of a member of a group: the partitions that are its share, as one stream of chunks. */
#pragma once

#include "flow/flow.h"

/* Fails for a step whose results a replay could not repeat. */
int group_check(const struct transform *transform, struct error *error);

int group_create(struct flow *flow, struct input **input, struct error *error);

/* For each of the flow's outputs that is to topics, with its index there. */
void group_add_output(struct input *input, size_t index, struct output *output);

/* It may block for some seconds. */
int group_join(struct input *input, struct error *error);
