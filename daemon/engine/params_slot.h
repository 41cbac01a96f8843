/* A reusable copy of Params, for jobs that bring their own. Only the bytes that differ from the
 * last use are written, so a pose for each message does not cost a copy of a large table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "engine/batch.h"

struct params_slot {
	unsigned char *bytes; /* The owner's: params_size bytes. */
	uint64_t serial;      /* Of the version that bytes came from; 0 for none. */
	size_t overwritten;   /* No byte beyond these came from a job. */
};

/* Makes the slot hold the job's parameters. Returns how many leading bytes may have changed. */
size_t params_slot_load(struct params_slot *slot, const struct job *job);
