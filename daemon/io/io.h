/* Gives a flow the input and the outputs that the settings ask for, each from its transport. */
#pragma once

#include "flow/flow.h"
#include "flow/regions.h"

/* All of it outlives the flow. */
struct io_config {
	struct flow *flow;
	struct regions *regions;
	const char *instance;     /* Names this run of the daemon. */
	const char *control_path; /* Or NULL. */
};

/* Whether the input's chunks may bring parameters, which costs the engine buffers. */
bool io_takes_params(const struct input_settings *settings);

/* Fails if the input or an output does not suit the transform. */
int io_check(const struct settings *settings, const struct transform *transform,
	     struct error *error);

/* Fails if a broker's secrets cannot be read. It connects to none. */
int io_check_brokers(const struct settings *settings, struct error *error);

/* Numbers by which to notice that secrets have been edited: the input's, then each output's. */
struct io_secrets {
	uint64_t digests[1 + SETTINGS_MAX_OUTPUTS];
};

/* Reads the files of secrets that the settings name. Any thread. */
int io_read_secrets(const struct settings *settings, struct io_secrets *secrets,
		    struct error *error);

/* On failure, the flow has whatever was opened. */
int io_open(const struct io_config *config, struct error *error);
