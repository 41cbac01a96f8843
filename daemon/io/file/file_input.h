/* A file or a pipe as the input of a flow. A thread reads ahead into a ring of chunks; the calls
 * here belong to the loop's thread. */
#pragma once

#include "flow/flow.h"
#include "io/file/reader.h"

struct file_input;

/* What the first chunk took. */
struct file_trial {
	double share; /* Of the input; negative for a pipe. */
	uint64_t read_ns, transform_ns;
};

struct file_input_config {
	uv_loop_t *loop;
	struct reader *reader;
	atomic_bool *cancel; /* The one in the reader's options. */
	size_t record_size, chunk_records;
	/* Runs after each chunk has been transformed, with the records so far. */
	void (*on_progress)(void *context, uint64_t records);
	/* Or NULL. The first chunk then goes alone, and this runs before any output sees its
	 * results. It returns false if it has ended the flow; the next one gets that chunk again.
	 */
	bool (*on_trial)(void *context, const struct file_trial *trial);
	void *context;
};

/* Starts reading. */
int file_input_create(const struct file_input_config *config, struct file_input **created,
		      struct error *error);

/* After its last flow has been destroyed. Accepts NULL. */
void file_input_destroy(struct file_input *input);

/* Starts the flow, and drains it at the end of the input. A fault of the transform ends the flow.
 * What cannot be read ends only the input, so that the records before it are delivered. */
void file_input_start(struct file_input *input, struct flow *flow);

/* After a drain: why the input ended early, or 0. */
int file_input_check(const struct file_input *input, struct error *error);
