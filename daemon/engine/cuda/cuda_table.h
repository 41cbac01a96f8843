/* The kernels for a step's entries, which are built ahead of time. table_work.h says what each
 * does. Each call queues its work on a stream of the current device. */
#pragma once

#include <cuda_runtime_api.h>

#include "engine/state/bins.h"
#include "engine/state/pane_slots.h"
#include "engine/state/window_bounds.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TABLE_NONE UINT32_MAX /* An empty place in the index, or the place of a dropped record. */

/* X(operation, its function) */
#define TABLE_OPERATIONS(X)                                                                        \
	X(TABLE_STAMP, table_stamp)                                                                \
	X(TABLE_PLACE, table_place)                                                                \
	X(TABLE_INSERT, table_insert)                                                              \
	X(TABLE_ADMIT, table_admit)                                                                \
	X(TABLE_RESOLVE, table_resolve)                                                            \
	X(TABLE_EXPIRE, table_expire)                                                              \
	X(TABLE_RENEW, table_renew)                                                                \
	X(TABLE_FIND_HOT, table_find_hot)                                                          \
	X(TABLE_ADD_MARK, table_add_mark)                                                          \
	X(TABLE_CLASSIFY, table_classify)                                                          \
	X(TABLE_DIGIT, table_digit)                                                                \
	X(TABLE_GATHER, table_gather)                                                              \
	X(TABLE_BOUND, table_bound)                                                                \
	X(TABLE_REINDEX, table_reindex)

#define TABLE_NAME(operation, function) operation,
enum table_operation {
	TABLE_OPERATIONS(TABLE_NAME)
};
#undef TABLE_NAME

/* What the host waits for. It is zeroed before each use. */
struct table_report {
	int64_t latest, last, before_last;
	uint64_t varying[KEEPING_MAX_LABEL_WORDS]; /* The bits in which the labels differ. */
	uint32_t added, late, bad_time, wild, leaving, is_full;
};

/* What lasts until the index is rebuilt. */
struct table_panes {
	int64_t panes[STORE_PANE_SLOTS]; /* Valid where there is a count. */
	uint32_t counts[STORE_PANE_SLOTS];
	uint32_t is_hot, unused;
};

struct table_slice {
	uint64_t start;
	int64_t pane;
};

struct table_work {
	/* Every pointer is here, and may be NULL where an operation does not use it. */
	uint64_t *labels;
	unsigned char *values;
	uint32_t *index;
	struct table_report *report;
	struct table_panes *panes;
	uint64_t *batch_labels;
	int64_t *latest;
	uint32_t *places;
	const struct table_slice *slices;
	uint32_t *keys, *items, *sorted_keys, *sorted_items; /* Before and after a sort. */
	const unsigned char *marks, *from;
	unsigned char *to;
	void *scratch; /* For a sort or a scan. */

	size_t scratch_size;
	struct timing timing;
	struct timeline timeline; /* Before the batch. */
	uint64_t seed, position, stride, value_size;
	uint32_t words, index_mask, max_keys;
	bool has_panes;
	uint32_t live;  /* Entries. */
	uint32_t count; /* Records. */
	uint32_t slice_count, hot_pitch;
	uint32_t each, mark_size;
	enum bin_type bin_type;
	int64_t limit;        /* The first pane that stays, or the time by which entries expire. */
	uint32_t first;       /* Of the sorted items. */
	uint32_t word, shift; /* Of a digit. */
	size_t units, unit_size; /* Of what is gathered for each entry. */
	struct window_bounds bounds;
	int64_t span; /* Of a window, in panes. */
};

cudaError_t cuda_table_run(enum table_operation operation, const struct table_work *work,
			   size_t items, cudaStream_t stream);

/* The scratch memory with which the next two manage so many items. */
cudaError_t cuda_table_scratch(size_t items, size_t *size);

/* Stably, by the low bits of the keys. */
cudaError_t cuda_table_sort(const struct table_work *work, size_t items, int bits,
			    cudaStream_t stream);

/* Makes each of latest the greatest so far. */
cudaError_t cuda_table_scan(const struct table_work *work, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
