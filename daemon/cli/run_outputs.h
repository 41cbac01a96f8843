/* The files that run writes: OUT, and one for each --output NAME=FILE. */
#pragma once

#include "cli/cli.h"
#include "flow/flow.h"
#include "io/file/recorder.h"

struct run_output {
	struct output_settings settings;
	const char *path;
	enum format format;
	struct recorder *recorder;
};

/* Starts zeroed. The first is OUT. */
struct run_outputs {
	struct run_output items[SETTINGS_MAX_OUTPUTS];
	size_t count;
};

/* Checks the command line, and opens nothing. */
int run_outputs_parse(struct run_outputs *outputs, const struct cli *cli, struct error *error);

int run_outputs_open(struct run_outputs *outputs, const struct transform *transform,
		     struct error *error);

/* Each may hold as much as the flow's engine.buffer. */
void run_outputs_add(struct run_outputs *outputs, struct flow *flow);

/* Gives each file its name, once the flow has ended well. */
int run_outputs_commit(struct run_outputs *outputs, struct error *error);

/* Once the loop has finished, and with it every write. */
void run_outputs_close(struct run_outputs *outputs);
