/* What a client has been asked to do, and how far each part has got. It knows nothing of sockets.
 *
 * A job is one submitted array. It is cut into pieces, each of which is one request. A piece is
 * waiting, sent to one owner, or done. */
#pragma once

#include <sys/queue.h>

#include "proto/structpipe.h"

TAILQ_HEAD(piece_list, piece);

struct job {
	TAILQ_ENTRY(job) entry;
	uint64_t serial;
	const char *in;
	char *out;
	void *context;
	size_t kept;              /* Results at the start of out that are final. */
	struct piece_list pieces; /* In record order, from the first that is not done. */
	int status;               /* 0, or why it failed. */
	struct structpipe_error error;
	size_t params_size;
	uint8_t params[]; /* A parameters frame, unless params_size is 0. */
};

struct piece {
	TAILQ_ENTRY(piece) in_job, in_queue;
	struct job *job;
	uint64_t id; /* Never used again for other records. */
	size_t first, count, kept;
	int attempts;
	bool done;
	const void *owner; /* Unless it is waiting or done. */
	bool by_reference; /* Its owner may touch the job's memory, so nobody else can have it. */
};

struct work {
	TAILQ_HEAD(, job) jobs;
	struct piece_list waiting; /* The most urgent first. */
	struct piece_list sent;
	size_t out_size, most_results; /* As in the layouts. */
	uint64_t last_id;
	uint64_t completions;
};

void work_init(struct work *work);
void work_finish(struct work *work);

/* NULL when out of memory. */
struct job *work_add(struct work *work, const void *in, size_t count, void *out,
		     struct structpipe_frame params);

/* The oldest job if it is over, which the caller then frees; otherwise NULL. */
struct job *work_pop(struct work *work);

/* Gives a waiting piece to owner, leaving any records beyond limit to wait as another piece.
 * False when out of memory. */
bool work_assign(struct work *work, struct piece *piece, size_t limit, const void *owner,
		 bool by_reference);

/* Makes a sent piece wait again. It may be freed. */
void work_take_back(struct work *work, struct piece *piece);

/* The same for all of an owner's pieces of one kind. Returns how many. */
size_t work_take_back_all(struct work *work, const void *owner, bool by_reference);

/* The piece has put kept results at the start of its own part of out. It may be freed. */
void work_complete(struct work *work, struct piece *piece, size_t kept);

/* Ends all of the job's pieces but those sent by reference. Only the first cause is kept. */
void work_fail(struct work *work, struct job *job, int status, const char *cause);

/* Ends every job, references included. */
void work_fail_all(struct work *work, int status, const char *cause);

/* NULL unless it is sent or waiting. */
struct piece *work_find(struct work *work, uint64_t id);

struct work_load {
	size_t pieces, references;
};

/* What is sent to owner; to anybody if that is NULL. */
struct work_load work_load(const struct work *work, const void *owner);
