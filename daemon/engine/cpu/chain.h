/* Runs a group's steps on the calling thread, each in turn over a block that stays in the cache. */
#pragma once

#include "compile/plan.h"

/* One thread's working memory for one group, of any version. */
struct chain {
	unsigned char *blocks[2];
	uint8_t *keep;
	size_t block_records;
	struct fft *fft;
};

/* False when out of memory. Finish it then too. */
bool chain_init(struct chain *chain, const struct group *group);
void chain_finish(struct chain *chain);

struct chain_call {
	struct chain *chain;
	const struct group *group;
	const void *in; /* The first record that gets a call. */
	size_t count;   /* Of such records. */
	uint64_t position;
	const void *params;
	/* With room for every call's. The second is NULL unless it is wanted. */
	void *out, *turned_down;

	size_t results;
	const struct step *volatile step; /* That is running, or has crashed. */
};

/* Returns 0, or a job's fault. The thread has a guard. */
int chain_run(struct chain_call *call);
