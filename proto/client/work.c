#include "proto/client/work.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "proto/support.h"

void work_init(struct work *work)
{
	TAILQ_INIT(&work->jobs);
	TAILQ_INIT(&work->waiting);
	TAILQ_INIT(&work->sent);
}

void work_finish(struct work *work)
{
	work_fail_all(work, -ECANCELED, "abandoned");
	for (struct job *job; (job = work_pop(work)) != NULL;)
		free(job);
}

static struct piece *new_piece(struct work *work, struct job *job, size_t first, size_t count)
{
	struct piece *piece = malloc(sizeof(*piece));
	if (piece != NULL)
		*piece = (struct piece){
			.job = job, .id = ++work->last_id, .first = first, .count = count};
	return piece;
}

struct job *work_add(struct work *work, const void *in, size_t count, void *out,
		     struct structpipe_frame params)
{
	struct job *job = malloc(sizeof(*job) + params.size);
	if (job == NULL)
		return NULL;
	*job = (struct job){
		.serial = ++work->last_id, .in = in, .out = out, .params_size = params.size};
	if (params.size > 0)
		memcpy(job->params, params.data, params.size);
	TAILQ_INIT(&job->pieces);
	if (count > 0) {
		struct piece *piece = new_piece(work, job, 0, count);
		if (piece == NULL) {
			free(job);
			return NULL;
		}
		TAILQ_INSERT_TAIL(&job->pieces, piece, in_job);
		TAILQ_INSERT_TAIL(&work->waiting, piece, in_queue);
	}
	TAILQ_INSERT_TAIL(&work->jobs, job, entry);
	return job;
}

struct job *work_pop(struct work *work)
{
	struct job *job = TAILQ_FIRST(&work->jobs);
	if (job == NULL || !TAILQ_EMPTY(&job->pieces))
		return NULL;
	TAILQ_REMOVE(&work->jobs, job, entry);
	return job;
}

bool work_assign(struct work *work, struct piece *piece, size_t limit, const void *owner,
		 bool by_reference)
{
	if (piece->count > limit) {
		struct piece *rest =
			new_piece(work, piece->job, piece->first + limit, piece->count - limit);
		if (rest == NULL)
			return false;
		rest->attempts = piece->attempts;
		TAILQ_INSERT_AFTER(&piece->job->pieces, piece, rest, in_job);
		TAILQ_INSERT_AFTER(&work->waiting, piece, rest, in_queue);
		/* A late reply to the uncut piece must not pass for this one's. */
		piece->id = ++work->last_id;
		piece->count = limit;
	}
	TAILQ_REMOVE(&work->waiting, piece, in_queue);
	TAILQ_INSERT_TAIL(&work->sent, piece, in_queue);
	piece->attempts++;
	piece->owner = owner;
	piece->by_reference = by_reference;
	return true;
}

static void mark_done(struct work *work, struct piece *piece, size_t kept)
{
	struct piece_list *queue = piece->owner != NULL ? &work->sent : &work->waiting;
	TAILQ_REMOVE(queue, piece, in_queue);
	piece->done = true;
	piece->kept = kept;
}

/* Closes the gaps that a filter leaves. Results move only into parts that are done. */
static void gather(const struct work *work, struct job *job)
{
	size_t size = work->out_size;
	for (struct piece *piece = TAILQ_FIRST(&job->pieces), *next; piece != NULL && piece->done;
	     piece = next) {
		next = TAILQ_NEXT(piece, in_job);
		if (job->status == 0) {
			size_t landed = piece->first * work->most_results;
			if (job->kept != landed)
				memmove(job->out + job->kept * size, job->out + landed * size,
					piece->kept * size);
			job->kept += piece->kept;
		}
		TAILQ_REMOVE(&job->pieces, piece, in_job);
		free(piece);
	}
}

void work_complete(struct work *work, struct piece *piece, size_t kept)
{
	work->completions++;
	mark_done(work, piece, kept);
	gather(work, piece->job);
}

static bool precedes(const struct piece *a, const struct piece *b)
{
	return a->job == b->job ? a->first < b->first : a->job->serial < b->job->serial;
}

void work_take_back(struct work *work, struct piece *piece)
{
	if (piece->job->status != 0) {
		work_complete(work, piece, 0);
		return;
	}
	TAILQ_REMOVE(&work->sent, piece, in_queue);
	piece->owner = NULL;
	piece->by_reference = false;
	struct piece *later = TAILQ_FIRST(&work->waiting);
	while (later != NULL && precedes(later, piece))
		later = TAILQ_NEXT(later, in_queue);
	if (later != NULL)
		TAILQ_INSERT_BEFORE(later, piece, in_queue);
	else
		TAILQ_INSERT_TAIL(&work->waiting, piece, in_queue);
}

size_t work_take_back_all(struct work *work, const void *owner, bool by_reference)
{
	size_t count = 0;
	for (struct piece *piece = TAILQ_FIRST(&work->sent), *next; piece != NULL; piece = next) {
		next = TAILQ_NEXT(piece, in_queue);
		if (piece->owner == owner && piece->by_reference == by_reference) {
			work_take_back(work, piece);
			count++;
		}
	}
	return count;
}

static void end_job(struct work *work, struct job *job, int status, const char *cause,
		    bool references_too)
{
	if (job->status == 0 && !TAILQ_EMPTY(&job->pieces)) {
		job->status = status;
		support_describe(&job->error, "%s", cause);
	}
	struct piece *piece;
	TAILQ_FOREACH(piece, &job->pieces, in_job)
		if (!piece->done && (references_too || !piece->by_reference))
			mark_done(work, piece, 0);
	gather(work, job);
}

void work_fail(struct work *work, struct job *job, int status, const char *cause)
{
	end_job(work, job, status, cause, false);
}

void work_fail_all(struct work *work, int status, const char *cause)
{
	struct job *job;
	TAILQ_FOREACH(job, &work->jobs, entry)
		end_job(work, job, status, cause, true);
}

struct piece *work_find(struct work *work, uint64_t id)
{
	struct piece *piece;
	TAILQ_FOREACH(piece, &work->sent, in_queue)
		if (piece->id == id)
			return piece;
	TAILQ_FOREACH(piece, &work->waiting, in_queue)
		if (piece->id == id)
			return piece;
	return NULL;
}

struct work_load work_load(const struct work *work, const void *owner)
{
	struct work_load load = {0};
	const struct piece *piece;
	TAILQ_FOREACH(piece, &work->sent, in_queue) {
		if (owner == NULL || piece->owner == owner) {
			load.pieces++;
			load.references += piece->by_reference;
		}
	}
	return load;
}
