#include "engine/cuda/cuda_store.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "engine/cuda/cuda_check.h"
#include "engine/cuda/cuda_moves.h"
#include "engine/cuda/cuda_transfer.h"

#define INDEX_ROOM 2 /* Places for each label that a batch could bring, at least. */
#define SORT_ARRAYS 4

cudaError_t cuda_store_create(const struct keeping *keeping, struct cuda_store **created)
{
	struct cuda_store *store = *created = memory_alloc(1, sizeof(*store));
	store->work = (struct table_work){
		.timing = keeping->timing,
		.value_size = keeping_value_size(keeping),
		.words = (uint32_t)keeping->label_words,
		/* Panes that share a counter may each have their one entry. */
		.max_keys = keeping->key_count > 0 ? (uint32_t)keeping->max_keys : UINT32_MAX,
		.has_panes = keeping_has_windows(keeping),
		.mark_size = (uint32_t)keeping->mark_size,
		.bin_type = bins_type(keeping),
	};
	cuda_loans_init(&store->loans);
	REQUIRE(getentropy(&store->work.seed, sizeof(store->work.seed)) == 0);
	size_t slices = BATCH_MAX_SLICES * sizeof(struct table_slice);
	CUDA_TRY(cuda_buffer_init(&store->slices, slices, slices));
	CUDA_TRY(cuda_buffer_init(&store->news, sizeof(struct store_news),
				  sizeof(struct store_news)));
	store->work.slices = (struct table_slice *)store->slices.device;
	store->work.report = (struct table_report *)store->news.device;
	store->work.panes =
		(struct table_panes *)(store->news.device + offsetof(struct store_news, panes));
	return cudaEventCreateWithFlags(&store->written, cudaEventDisableTiming);
}

void cuda_store_destroy(struct cuda_store *store)
{
	if (store == NULL)
		return;
	struct cuda_array *arrays[] = {
		&store->labels,       &store->values,       &store->index,  &store->spare_labels,
		&store->spare_values, &store->batch_labels, &store->latest, &store->places,
		&store->sorting,      &store->scratch,      &store->parts};
	for (size_t i = 0; i < ARRAY_LENGTH(arrays); i++)
		cuda_array_finish(arrays[i]);
	cuda_loans_finish(&store->loans);
	cuda_buffer_finish(&store->news);
	cuda_buffer_finish(&store->slices);
	if (store->written != NULL)
		cuda_release(cudaEventDestroy(store->written));
	free(store);
}

size_t cuda_store_most_bytes(const struct keeping *keeping)
{
	const struct timing *timing = &keeping->timing;
	size_t entry = keeping_value_size(keeping) + keeping->label_words * sizeof(uint64_t);
	double panes = keeping_has_windows(keeping) ? 2 : 1;
	if (timing->lateness != 0)
		panes += timing->is_float ? timing_to_double(timing->lateness) /
						    timing_to_double(timing->slide)
					  : (double)timing->lateness / (double)timing->slide;
	/* Growing, like closing, needs a second copy for a moment. */
	return (size_t)MIN(2 * panes * (double)keeping->max_keys * (double)entry, 0x1p62);
}

static size_t label_size(const struct cuda_store *store)
{
	return store->work.words * sizeof(uint64_t);
}

static cudaError_t rebuild_index(struct cuda_store *store, struct cuda_batch *batch)
{
	struct table_work *work = &store->work;
	work->labels = store->labels.memory;
	work->values = store->values.memory;
	CUDA_TRY(cudaMemsetAsync(work->index, 0xff,
				 (work->index_mask + (size_t)1) * sizeof(uint32_t), batch->stream));
	CUDA_TRY(cudaMemsetAsync(work->panes, 0, offsetof(struct table_panes, is_hot),
				 batch->stream));
	return cuda_table_run(TABLE_REINDEX, work, work->live, batch->stream);
}

static cudaError_t reserve_sorting(struct cuda_store *store, struct cuda_batch *batch, size_t items)
{
	struct table_work *work = &store->work;
	if (items <= store->sortable)
		return cudaSuccess;
	items = roundup(MAX(items, 2 * store->sortable), 64);
	CUDA_TRY(cuda_table_scratch(items, &work->scratch_size));
	CUDA_TRY(cuda_reserve(batch, &store->scratch, work->scratch_size, 0));
	CUDA_TRY(cuda_reserve(batch, &store->sorting, SORT_ARRAYS * items * sizeof(uint32_t), 0));
	store->sortable = items;
	work->scratch = store->scratch.memory;
	work->keys = store->sorting.memory;
	work->items = work->keys + items;
	work->sorted_keys = work->items + items;
	work->sorted_items = work->sorted_keys + items;
	return cudaSuccess;
}

/* Sets *grown if the index then has to be rebuilt. */
static cudaError_t reserve_labels(struct cuda_store *store, struct cuda_batch *batch,
				  size_t entries, bool *grown)
{
	struct table_work *work = &store->work;
	size_t places = work->index_mask + (size_t)1;
	while (places < INDEX_ROOM * entries)
		places *= 2;
	*grown = work->index == NULL || places > work->index_mask + (size_t)1;
	CUDA_TRY(cuda_reserve(batch, &store->labels, entries * label_size(store),
			      work->live * label_size(store)));
	CUDA_TRY(cuda_reserve(batch, &store->index, places * sizeof(uint32_t), 0));
	work->labels = store->labels.memory;
	work->index = store->index.memory;
	work->index_mask = (uint32_t)(places - 1);
	return cudaSuccess;
}

cudaError_t cuda_store_prepare(struct cuda_store *store, struct cuda_batch *batch, size_t records)
{
	struct table_work *work = &store->work;
	bool grown = false;
	CUDA_TRY(reserve_labels(store, batch, work->live + records, &grown));
	if (grown)
		CUDA_TRY(rebuild_index(store, batch));
	CUDA_TRY(reserve_sorting(store, batch, records));
	CUDA_TRY(cuda_reserve(batch, &store->batch_labels, records * label_size(store), 0));
	CUDA_TRY(cuda_reserve(batch, &store->latest, records * sizeof(int64_t), 0));
	CUDA_TRY(cuda_reserve(batch, &store->places, records * sizeof(uint32_t), 0));
	work->batch_labels = store->batch_labels.memory;
	work->latest = store->latest.memory;
	work->places = store->places.memory;
	work->count = (uint32_t)records;
	return cudaMemsetAsync(work->report, 0, sizeof(*work->report), batch->stream);
}

cudaError_t cuda_store_listen(struct cuda_store *store, struct cuda_batch *batch)
{
	CUDA_TRY(
		cuda_move(store->news.mapped, store->news.device, store->news.size, batch->stream));
	return cuda_wait_awake(batch);
}

cudaError_t cuda_store_accept(struct cuda_store *store, struct cuda_batch *batch, size_t added)
{
	struct table_work *work = &store->work;
	size_t used = work->live * work->value_size;
	if (added == 0)
		return cudaSuccess;
	CUDA_TRY(cuda_reserve(batch, &store->values, used + added * work->value_size, used));
	work->values = store->values.memory;
	work->live += (uint32_t)added;
	return cudaMemsetAsync(work->values + used, 0, added * work->value_size, batch->stream);
}

/* The sorted items from first on, into an array that it makes room in. */
static cudaError_t gather(struct cuda_store *store, struct cuda_batch *batch, struct cuda_array *to,
			  const void *from, size_t size, size_t count)
{
	struct table_work *work = &store->work;
	CUDA_TRY(cuda_reserve(batch, to, count * size, 0));
	work->from = from;
	work->to = to->memory;
	work->unit_size = size % 8 == 0 ? 8 : size % 4 == 0 ? 4 : 1;
	work->units = size / work->unit_size;
	cudaError_t status = cuda_table_run(TABLE_GATHER, work, count * work->units, batch->stream);
	work->from = work->to = NULL;
	return status;
}

static cudaError_t gather_entries(struct cuda_store *store, struct cuda_batch *batch,
				  struct cuda_array *labels, struct cuda_array *values,
				  size_t count)
{
	CUDA_TRY(gather(store, batch, labels, store->work.labels, label_size(store), count));
	return gather(store, batch, values, store->work.values, store->work.value_size, count);
}

/* From the least significant digit of the key to the most of the pane, where they vary. */
static cudaError_t sort_by_label(struct cuda_store *store, struct cuda_batch *batch, size_t count)
{
	struct table_work *work = &store->work;
	const uint64_t *varying = cuda_store_news(store)->report.varying;
	for (work->word = work->words; count > 1 && work->word-- > 0;) {
		for (uint64_t rest = varying[work->word]; rest != 0;) {
			work->shift = (uint32_t)__builtin_ctzll(rest);
			uint32_t digit = (uint32_t)(rest >> work->shift);
			rest ^= (uint64_t)digit << work->shift;
			CUDA_TRY(cuda_table_run(TABLE_DIGIT, work, count, batch->stream));
			CUDA_TRY(cuda_table_sort(work, count, 32 - __builtin_clz(digit),
						 batch->stream));
			work->first = 0;
		}
	}
	return cudaSuccess;
}

static void swap_arrays(struct cuda_array *one, struct cuda_array *other)
{
	struct cuda_array held = *one;
	*one = *other;
	*other = held;
}

cudaError_t cuda_store_remove(struct cuda_store *store, struct cuda_batch *batch, int64_t limit,
			      struct cuda_entries *closed)
{
	struct table_work *work = &store->work;
	const struct table_report *report = &cuda_store_news(store)->report;
	if (work->live == 0)
		return cudaSuccess;
	work->limit = limit;
	CUDA_TRY(reserve_sorting(store, batch, work->live));
	CUDA_TRY(cudaMemsetAsync(work->report, 0, sizeof(*work->report), batch->stream));
	CUDA_TRY(cuda_table_run(TABLE_CLASSIFY, work, work->live, batch->stream));
	CUDA_TRY(cuda_table_sort(work, work->live, 1, batch->stream));
	CUDA_TRY(cuda_store_listen(store, batch));
	if (report->leaving == 0)
		return cudaSuccess;

	size_t staying = work->live - report->leaving;
	work->first = 0;
	CUDA_TRY(gather_entries(store, batch, &store->spare_labels, &store->spare_values, staying));
	if (closed != NULL) {
		work->first = (uint32_t)staying;
		closed->count = report->leaving;
		CUDA_TRY(sort_by_label(store, batch, closed->count));
		CUDA_TRY(gather_entries(store, batch, &closed->labels, &closed->values,
					closed->count));
	}
	swap_arrays(&store->labels, &store->spare_labels);
	swap_arrays(&store->values, &store->spare_values);
	work->live = (uint32_t)staying;
	return rebuild_index(store, batch);
}

cudaError_t cuda_entries_download(const struct cuda_entries *from, struct cuda_batch *batch,
				  struct entries *entries)
{
	if (from->count == 0)
		return cudaSuccess;
	CUDA_TRY(cuda_wait(batch));
	entries_reserve(entries, entries->count + from->count);
	CUDA_TRY(cudaMemcpy(entries_label(entries, entries->count), from->labels.memory,
			    from->count * entries->label_words * sizeof(uint64_t),
			    cudaMemcpyDefault));
	CUDA_TRY(cudaMemcpy(entries_value(entries, entries->count), from->values.memory,
			    from->count * entries->value_size, cudaMemcpyDefault));
	entries->count += from->count;
	return cudaSuccess;
}

cudaError_t cuda_store_download(struct cuda_store *store, struct cuda_batch *batch,
				struct entries *entries)
{
	const struct cuda_entries all = {store->labels, store->values, store->work.live};
	return cuda_entries_download(&all, batch, entries);
}

cudaError_t cuda_store_upload(struct cuda_store *store, struct cuda_batch *batch,
			      const struct entries *entries)
{
	struct table_work *work = &store->work;
	bool grown = false;
	work->live = 0;
	work->value_size = entries->value_size;
	CUDA_TRY(reserve_labels(store, batch, entries->count, &grown));
	CUDA_TRY(cuda_reserve(batch, &store->values, entries->count * entries->value_size, 0));
	if (entries->count > 0) {
		CUDA_TRY(cuda_wait(batch));
		CUDA_TRY(cudaMemcpy(store->labels.memory, entries->labels,
				    entries->count * label_size(store), cudaMemcpyHostToDevice));
		CUDA_TRY(cudaMemcpy(store->values.memory, entries->values,
				    entries->count * entries->value_size, cudaMemcpyHostToDevice));
		/* A copy from pageable memory returns early, and our streams do not wait for it. */
		CUDA_TRY(cudaStreamSynchronize(NULL));
	}
	work->live = (uint32_t)entries->count;
	CUDA_TRY(cudaMemsetAsync(work->panes, 0, sizeof(*work->panes), batch->stream));
	return rebuild_index(store, batch);
}
