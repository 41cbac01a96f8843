/* Copies of a few of a step's results, for someone who is watching. A watch takes records until it
 * is full, and counts the rest, so it costs the stream only as much as it is emptied. */
#pragma once

#include "engine/cpu/cpu_pass.h"

#define LOOKOUT_MOST_WATCHES 32

struct watch;

struct lookout {
	pthread_mutex_t lock;
	struct watch *watches[LOOKOUT_MOST_WATCHES]; /* Changed by the loop, under the lock. */
	size_t count;                                /* The loop's. */
	uint64_t serial;
	_Atomic uint64_t groups; /* A bit for each that has a watch. */
};

struct sighting {
	void *records; /* In order, and from malloc. */
	size_t count;
	uint64_t skipped; /* Since the last one. */
	bool is_exact;    /* Or skipped includes some that a filter would have taken out. */
};

/* All on the loop's thread, but for the last two. */
void lookout_init(struct lookout *lookout);
void lookout_finish(struct lookout *lookout);

/* name is as in output.from. The watch holds so many bytes, or one record. Its layout is valid
 * until the loop next runs. */
int lookout_open(struct lookout *lookout, const struct transform *transform, const char *name,
		 size_t bytes, struct watch **opened, const struct layout **layout,
		 struct error *error);
struct sighting lookout_take(struct lookout *lookout, struct watch *watch);
void lookout_close(struct lookout *lookout, struct watch *watch);

/* Whether some watch has room for what only a pass can see. */
bool lookout_wants_passes(struct lookout *lookout);

/* For the input and the taps. */
void lookout_see_job(struct lookout *lookout, const struct job *job);

static inline bool lookout_watches(const struct pass *pass, size_t group)
{
	const struct lookout *lookout = pass->batch->lookout;
	return lookout != NULL && (lookout->groups >> group & 1);
}

/* Where the source of a group is. With no copy function its records are only counted. */
struct lookout_source {
	const unsigned char *records; /* NULL if they are where the pass has them, on the host. */
	void *(*copy)(void *to, const void *from, size_t size);
};

/* For the rest, if it watches: once the group's calls are planned. A step that is fused with the
 * next has no results of its own anywhere, so its calls are made again; the thread has a guard. */
void lookout_see_group(struct pass *pass, struct cpu_pass *cpu, size_t index,
		       struct lookout_source source);
