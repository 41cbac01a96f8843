/* How send and recv reach the topics of a nats:// input or output. */
#pragma once

#include "cli/cli.h"
#include "io/broker.h"

#define TOPICS_ALL UINT64_MAX

struct topics {
	struct broker *broker;
	struct topic *topics[SETTINGS_MAX_PARTITIONS];
	unsigned count;
	uint64_t chosen;   /* By --partition; or TOPICS_ALL. */
	uint64_t patience; /* With servers that are away. */
};

/* With a patience of 0, the default. Finish them even on failure. */
int topics_open(struct topics *topics, const struct cli *cli, struct broker_config config,
		uint64_t patience, struct error *error);
void topics_finish(struct topics *topics);

/* For one call. */
struct retry topics_retry(const struct topics *topics);
