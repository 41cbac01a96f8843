/* A pass takes consecutive slices of a batch through every group of the plan, on one thread. This
 * is its arithmetic, which is the same wherever the records lie: which of them get a call, which
 * slice each belongs to, and where in its job a result goes. */
#pragma once

#include "engine/batch.h"
#include "engine/order.h"

/* A stream's records in this pass. */
struct pass_stream {
	/* The back end's host memory, with the stream's tail_room before it; or NULL. */
	unsigned char *records;
	uint32_t *starts;  /* Of each slice's records, and then their end. */
	uint64_t position; /* Of the first, if the stream is ordered. */
	size_t tail_size;  /* Bytes of the past that lie before them. */
	size_t *places;    /* For a tap: each slice's first result in its job. */
};

/* The records of its source on which a group is called. */
struct pass_calls {
	uint32_t *starts;  /* As for a stream. */
	ptrdiff_t offset;  /* Of the first, in bytes from the stream's records. */
	uint64_t position; /* Of the first, as the step sees it. */
	uint64_t end;      /* The position of the next pass's first record. */
	uint32_t *refused; /* With a key: each slice's records that were too many. */
};

struct pass {
	struct order *order;
	size_t root; /* The stream that it starts at. */
	struct pass_stream streams[PLAN_MAX_STREAMS];
	struct pass_calls calls[PLAN_MAX_GROUPS];
	struct slice *slices;

	/* From pass_begin on. */
	struct batch *batch;
	const struct plan *plan;
	uint64_t ticket;
	enum job_event event;
	struct image *image;
	size_t slice_count;
	bool scattered; /* The input's records are still in the jobs. */
};

/* Any version's plan will do. */
void pass_init(struct pass *pass, const struct plan *plan, struct order *order, size_t root);
void pass_finish(struct pass *pass);

void pass_begin(struct pass *pass, struct batch *batch, size_t part, size_t parts);

/* For results of a window that another pass has closed. */
void pass_begin_after_window(struct pass *pass, const struct pass *closing, uint64_t ticket,
			     struct slice results, enum job_event event);

static inline size_t pass_count(const struct pass *pass, const uint32_t *starts)
{
	return starts[pass->slice_count];
}

const void *pass_input_of(const struct pass *pass, size_t slice);

/* Where a slice's results go. For a stream whose ratio varies, it has to have arrived. */
void *pass_results_of(const struct pass *pass, size_t stream, size_t slice);

/* A stream arrives once its starts are known. If it is ordered, this takes the turn; the caller
 * makes the moves and gives the turn on. False if the order is broken. */
bool pass_take_turn(struct pass *pass, size_t stream, struct tail_moves *moves);

/* All of that, for records in host memory. */
bool pass_arrive(struct pass *pass, size_t stream);

/* Once the group's source has arrived. Unless it filters, this also sets the starts of its results.
 */
const struct pass_calls *pass_plan_calls(struct pass *pass, size_t index);

/* The position, as the group sees it, at which a slice starts. */
uint64_t pass_position_at(const struct pass *pass, size_t index, size_t slice);

/* Sets where a slice's results, and the records that it turned down, end. In order of the slices.
 */
void pass_note_results(struct pass *pass, size_t index, size_t slice, size_t results);

/* Once all are noted: counts the group's records. */
void pass_count_results(struct pass *pass, size_t index);

/* That, and then what it has produced arrives in host memory. */
bool pass_end_calls(struct pass *pass, size_t index);

/* For EVENT_SAVE, by the pass whose turn it is, once the tail is in place. */
void pass_save_stream(const struct pass *pass, size_t stream);

/* Copy one of several equal parts of a stream from the jobs into its records, and back. */
void pass_gather(const struct pass *pass, size_t part, size_t parts);
void pass_scatter(const struct pass *pass, size_t stream, size_t part, size_t parts);

/* The slice that holds a record. */
size_t pass_find_slice(const struct pass *pass, const uint32_t *starts, size_t record);
