/* Files as an output of the flow. They are written on libuv's threads; the calls here belong to the
 * loop's. */
#pragma once

#include "flow/flow.h"
#include "io/file/recorder.h"

/* For output.file. Makes the first file, and so blocks. A write that fails is tried again. */
int file_output_open(struct flow *flow, const struct output_settings *settings,
		     struct output **opened, struct error *error);

/* For one file. A write that fails ends the flow. The caller commits the recorder once the flow has
 * ended well, and closes it when the loop has finished. */
struct output *file_output_create(struct flow *flow, const struct output_settings *settings,
				  struct recorder *recorder);
