/* A step's entries in the GPU's memory. It belongs to the pass whose turn it is at the store, and
 * its work goes on that batch's stream. A call that waits fails as cuda_wait does. */
#pragma once

#include "engine/cuda/cuda_batch.h"
#include "engine/cuda/cuda_loans.h"
#include "engine/cuda/cuda_table.h"
#include "engine/state/store.h"

/* What comes back from the GPU, in pinned memory. */
struct store_news {
	struct table_report report;
	struct table_panes panes;
};

struct cuda_store {
	struct table_work work; /* With the arrays' addresses. */
	struct cuda_array labels, values, index, spare_labels, spare_values;
	struct cuda_array batch_labels, latest, places, sorting, scratch, parts;
	size_t sortable;           /* Items. */
	struct cuda_buffer news;   /* A struct store_news. */
	struct cuda_buffer slices; /* Of struct table_slice. */
	cudaEvent_t written;       /* After the last turn's work. */
	struct cuda_loans loans;

	unsigned hot_batches;     /* In a row. */
	bool has_looked;          /* For a hot key, since the entries came to the GPU. */
	uint64_t retry_at, pause; /* For a step that has left for the CPU. */
};

/* On the current device. Destroy it on failure too. */
cudaError_t cuda_store_create(const struct keeping *keeping, struct cuda_store **created);
void cuda_store_destroy(struct cuda_store *store);

/* The most that its entries can come to need. */
size_t cuda_store_most_bytes(const struct keeping *keeping);

static inline const struct store_news *cuda_store_news(const struct cuda_store *store)
{
	return (const struct store_news *)store->news.host;
}

/* Makes room for a batch's records, and for as many new labels; and empties the report. */
cudaError_t cuda_store_prepare(struct cuda_store *store, struct cuda_batch *batch, size_t records);

/* Waits for the news. */
cudaError_t cuda_store_listen(struct cuda_store *store, struct cuda_batch *batch);

/* Gives zeroed values to the entries that a batch has added. */
cudaError_t cuda_store_accept(struct cuda_store *store, struct cuda_batch *batch, size_t added);

/* Removes the entries of the panes before limit, or those that have expired by it. Unless closed is
 * NULL, it puts them there, sorted. */
cudaError_t cuda_store_remove(struct cuda_store *store, struct cuda_batch *batch, int64_t limit,
			      struct cuda_entries *closed);

/* Copy all the entries to the host, and from it in place of those that there are. */
cudaError_t cuda_store_download(struct cuda_store *store, struct cuda_batch *batch,
				struct entries *entries);
cudaError_t cuda_store_upload(struct cuda_store *store, struct cuda_batch *batch,
			      const struct entries *entries);

/* Appends them to entries, once the batch's stream has made them. */
cudaError_t cuda_entries_download(const struct cuda_entries *from, struct cuda_batch *batch,
				  struct entries *entries);
