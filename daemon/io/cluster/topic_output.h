/* An output to a broker's topics, with an appender for each partition that it writes. Loop thread
 * only, unless it says otherwise. */
#pragma once

#include "flow/flow.h"
#include "io/cluster/appender.h"

/* It may block for some seconds. With an input that is no group, this is all. */
int topic_output_open(struct flow *flow, const struct output_settings *settings,
		      struct output **output, struct error *error);

/* Fails if its key is not one of the records that it gets. */
int topic_output_check(const struct output_settings *settings, const struct transform *transform,
		       struct error *error);

/* A group makes the appenders itself, on any thread, and lends one while it has its partition. */
struct appender *topic_output_make_appender(struct output *output, unsigned partition,
					    uint64_t epoch, struct mark start);
void topic_output_lend(struct output *output, unsigned partition, struct appender *appender);

/* The writer in the mark of a partition's last entry, or -ENOENT. Any thread; it blocks. */
int topic_output_find_writer(struct output *output, unsigned partition, uint64_t *writer,
			     struct error *error);

/* Where the partition's results stood at its latest marker. */
struct mark topic_output_marked(struct output *output, unsigned partition);

/* The output lasts until both the flow and the group have destroyed it. */
void topic_output_share(struct output *output);
