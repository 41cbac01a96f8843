/* A partition that this member holds, as the loop sees it: its entries as chunks, and markers among
 * them at which it takes checkpoints. Loop thread only. */
#pragma once

#include "flow/intake.h"
#include "io/cluster/keeper.h"
#include "io/cluster/roster.h"

struct partition;

struct partition *partition_claim(const struct membership *membership, unsigned number);

/* Blocks, unless it has ended. Its chunks have been settled. Accepts NULL. */
void partition_destroy(struct partition *partition);

/* As in input_ops. A chunk's origin is the number of its partition. Reading gives NULL at the end
 * of each run of entries, so that partitions take turns. */
bool partition_ready(struct partition *partition);
struct chunk *partition_read(struct partition *partition, struct intake *intake);
bool partition_keep(struct intake *intake, struct chunk *chunk);
void partition_settle(struct partition *partition, struct chunk *chunk);

/* Moves it on; call it in every turn of the loop. It fails for what no other owner would mend. */
int partition_review(struct partition *partition, struct error *error);

/* It ends after a last checkpoint; or at once, and the next owner replays from the one before. */
void partition_hand_over(struct partition *partition);
void partition_abandon(struct partition *partition, const char *cause);
bool partition_has_ended(const struct partition *partition);

struct holding partition_holding(const struct partition *partition);
