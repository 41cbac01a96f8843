/* A partition's manifest: who owns it, and its checkpoint. It is replaced only by one who has read
 * the last, which is what makes an owner. Calls are a broker's: they block, and fail as those do.
 */
#pragma once

#include "checkpoint/checkpoint.h"
#include "io/cluster/appender.h"

#define MEMBER_ID_SIZE 17

struct manifest {
	uint64_t revision;          /* The sequence of its entry. */
	char owner[MEMBER_ID_SIZE]; /* Empty once it has been handed over. */
	uint64_t epoch;             /* One more with each owner. */
	uint64_t results;           /* A hash of what decides them, for the owner who last wrote. */

	uint64_t taken_at; /* Nanoseconds since 1970. */
	struct cursor cursor;
	struct manifest_output {
		char name[320];
		struct mark mark;
	} outputs[SETTINGS_MAX_OUTPUTS];
	size_t output_count;
	char state[48]; /* Names the pieces of a state file. */
	size_t pieces;
};

int manifest_open(struct broker *broker, unsigned partition, struct topic **topic,
		  struct error *error);

/* -ENOENT if the partition has never had an owner. */
int manifest_read(struct topic *topic, struct manifest *manifest, struct error *error);

/* -ESTALE if another has been written since its revision. It may be repeated. */
int manifest_write(struct topic *topic, struct manifest *manifest, struct error *error);

/* The sequences of a state's pieces. The caller frees them. */
struct pieces {
	uint64_t *sequences;
	size_t count;
};

/* These two repeat their calls themselves. The first stores new pieces and names them in the
 * manifest. */
int manifest_store_state(struct retry *retry, unsigned partition, struct manifest *manifest,
			 struct checkpoint *checkpoint, struct pieces *pieces, struct error *error);
int manifest_load_state(struct retry *retry, unsigned partition, const struct manifest *manifest,
			struct checkpoint **checkpoint, struct error *error);

/* Once a manifest with the fresh pieces has been written: removes the old ones, or if those are not
 * known, all that are older. Returns whether it did. */
bool manifest_prune(struct broker *broker, unsigned partition, const struct pieces *old,
		    const struct pieces *fresh);
