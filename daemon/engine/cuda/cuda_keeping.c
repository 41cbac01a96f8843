#include "engine/cuda/cuda_keeping.h"

#include "base/clock.h"
#include "engine/cpu/cpu_keeping.h"
#include "engine/cuda/cuda_check.h"
#include "engine/cuda/cuda_launch.h"
#include "engine/cuda/cuda_moves.h"
#include "engine/cuda/cuda_store.h"
#include "engine/cuda/cuda_transfer.h"

/* A GPU's thread is tens of times slower than a core. So a key is hot with such a share of the
 * calls, provided that they take longer than the launches do. */
#define HOT_SHARE 24
#define HOT_LEAST_RECORDS 2048
#define HOT_BATCHES 3
#define FIRST_PAUSE (10 * NS_PER_S)
#define LONGEST_PAUSE (600 * NS_PER_S)
#define LEAST_LOAN (256 * KIB)

struct visit {
	struct cuda_batch *batch;
	const struct cuda_kernel *kernel;
	size_t group, count;
	const struct step *step;
	struct store *store;
	struct cuda_store *gpu;
	struct kernel_launch *launch;
};

static cudaError_t run(const struct visit *self, enum table_operation operation, size_t items)
{
	return cuda_table_run(operation, &self->gpu->work, items, self->batch->stream);
}

static cudaError_t move_to_cpu(const struct visit *self, enum cpu_reason reason)
{
	struct cuda_store *gpu = self->gpu;
	struct entries entries = {gpu->work.words, .value_size = gpu->work.value_size};
	cudaError_t status = cuda_store_download(gpu, self->batch, &entries);
	store_fill_shards(self->store, &self->step->keeping, &entries);
	self->store->on_gpu = false;
	self->store->gauges.cpu_reason = reason;
	if (reason != CPU_NO_REASON) {
		gpu->pause = MIN(MAX(2 * gpu->pause, FIRST_PAUSE), LONGEST_PAUSE);
		gpu->retry_at = clock_now() + gpu->pause;
	}
	return status;
}

static cudaError_t move_to_gpu(const struct visit *self)
{
	struct entries entries;
	bool in_order = store_empty_shards(self->store, &entries);
	cudaError_t status = in_order ? cuda_store_upload(self->gpu, self->batch, &entries)
				      : cudaErrorLaunchFailure;
	entries_finish(&entries);
	/* A second try gets less patience. */
	self->gpu->hot_batches = self->gpu->pause > 0 ? HOT_BATCHES - 1 : 0;
	self->gpu->has_looked = false;
	self->store->on_gpu = true;
	self->store->gauges.cpu_reason = CPU_NO_REASON;
	return status;
}

static cudaError_t choose_place(const struct visit *self)
{
	struct store *store = self->store;
	bool fits = store_fits(store, &self->step->keeping);
	bool is_hot = self->gpu->hot_batches >= HOT_BATCHES && !self->step->stays_on_gpu;
	if (store->on_gpu && (is_hot || !fits))
		CUDA_TRY(move_to_cpu(self, is_hot ? CPU_HOT_KEY : CPU_NO_REASON));
	if (!fits)
		CUDA_IN_ORDER(store_convert(store, &self->step->keeping));
	return !store->on_gpu && clock_now() >= self->gpu->retry_at ? move_to_gpu(self)
								    : cudaSuccess;
}

static cudaError_t upload_slices(const struct visit *self)
{
	const struct pass *pass = &self->batch->pass;
	struct table_slice *slices = (struct table_slice *)self->gpu->slices.host;
	for (size_t i = 0; i < pass->slice_count; i++)
		slices[i] = (struct table_slice){
			pass->calls[self->group].starts[i],
			store_pane_of_slice(self->store, pass, self->group, i)};
	self->gpu->work.slice_count = (uint32_t)pass->slice_count;
	return cuda_move(self->gpu->slices.device, self->gpu->slices.mapped,
			 pass->slice_count * sizeof(*slices), self->batch->stream);
}

/* Gives each record an entry. The entries that there were, and their values, stay as they are. */
static cudaError_t find_entries(const struct visit *self)
{
	struct table_work *work = &self->gpu->work;
	enum time_source source = work->timing.source;
	cudaStream_t stream = self->batch->stream;
	CUDA_TRY(cuda_store_prepare(self->gpu, self->batch, self->count));
	work->timeline = self->store->timeline;
	work->position = self->batch->pass.calls[self->group].position;
	work->stride = self->step->stride;
	work->each = (uint32_t)self->step->each;
	CUDA_TRY(cuda_kernel_label(self->kernel, self->group, *self->launch, work->batch_labels,
				   stream));
	if (source == TIME_FIELD) {
		CUDA_TRY(run(self, TABLE_STAMP, self->count));
		CUDA_TRY(cuda_table_scan(work, stream));
	} else if (source == TIME_CLOCK || source == TIME_MESSAGE) {
		CUDA_TRY(upload_slices(self));
	}
	CUDA_TRY(run(self, TABLE_PLACE, self->count));
	CUDA_TRY(run(self, TABLE_INSERT, self->count));
	CUDA_TRY(run(self, TABLE_ADMIT, self->count));
	return cuda_store_listen(self->gpu, self->batch);
}

static void take_news(const struct visit *self)
{
	const struct store_news *news = cuda_store_news(self->gpu);
	struct store *store = self->store;
	struct batch_group *totals = &self->batch->batch.groups[self->group];
	totals->dropped[STEP_DROP_LATE] += news->report.late;
	totals->dropped[STEP_DROP_BAD_TIME] += news->report.bad_time;
	totals->wild_times += news->report.wild;
	if (self->gpu->work.timing.source == TIME_FIELD)
		store->timeline =
			(struct timeline){news->report.latest, news->report.last,
					  news->report.before_last, store->timeline.first_open};
	for (size_t i = 0; i < STORE_PANE_SLOTS; i++)
		store->panes[i] = news->panes.counts[i] > 0 ? news->panes.panes[i] : NO_TIME;
}

/* The answer comes with the next batch's news. */
static cudaError_t look_for_hot_key(const struct visit *self, size_t count)
{
	struct cuda_store *gpu = self->gpu;
	if (gpu->has_looked)
		gpu->hot_batches = cuda_store_news(gpu)->panes.is_hot ? gpu->hot_batches + 1 : 0;
	gpu->has_looked = true;
	size_t pitch = MAX(HOT_LEAST_RECORDS, count * self->step->each / HOT_SHARE) / 2;
	gpu->work.hot_pitch = (uint32_t)MIN(pitch, count);
	CUDA_TRY(cudaMemsetAsync(&gpu->work.panes->is_hot, 0, sizeof(uint32_t),
				 self->batch->stream));
	return run(self, TABLE_FIND_HOT, (count - 1) / pitch);
}

static cudaError_t update_cells(const struct visit *self, size_t count)
{
	const struct keeping *keeping = &self->step->keeping;
	struct cuda_store *gpu = self->gpu;
	struct table_work *work = &gpu->work;
	CUDA_TRY(run(self, TABLE_RESOLVE, self->count));
	CUDA_TRY(cuda_table_sort(work, self->count, 32 - __builtin_clz(work->live),
				 self->batch->stream));
	struct cells_launch cells = {work->values, .records = work->sorted_items,
				     .entries = work->sorted_keys, .count = (unsigned)count};
	if (keeping->timing.expire != 0) {
		CUDA_TRY(run(self, TABLE_EXPIRE, count));
		CUDA_TRY(run(self, TABLE_RENEW, count));
		cells.records = work->items;
	}
	if (keeping->merge == NULL)
		CUDA_TRY(look_for_hot_key(self, count));
	else
		CUDA_TRY(cuda_reserve(self->batch, &gpu->parts,
				      (count - 1) / CELLS_SPAN * work->value_size, 0));
	cells.parts = gpu->parts.memory;
	return cuda_kernel_update(self->kernel, self->group, *self->launch, cells,
				  self->batch->stream);
}

static cudaError_t add_marks(const struct visit *self)
{
	self->gpu->work.marks = self->launch->out;
	CUDA_TRY(cuda_kernel_launch(self->kernel, self->group, *self->launch, false,
				    self->batch->stream));
	return run(self, TABLE_ADD_MARK, self->count * self->step->each);
}

/* Or moves the step to the CPU, with none of the calls made. */
static cudaError_t make_calls(const struct visit *self)
{
	const struct table_report *report = &cuda_store_news(self->gpu)->report;
	CUDA_TRY(cuda_launch_plan(self->batch, self->group, self->launch));
	CUDA_TRY(find_entries(self));
	if (report->is_full)
		return move_to_cpu(self, CPU_FULL);
	CUDA_TRY(cuda_store_accept(self->gpu, self->batch, report->added));
	take_news(self);
	size_t count = self->count - report->late - report->bad_time;
	if (count == 0)
		return cudaSuccess;
	return self->step->keeping.kind == KEEPS_BINS ? add_marks(self) : update_cells(self, count);
}

/* Downloads closed panes as finished results, if they are worth a loan and get one. */
static cudaError_t lend_results(const struct visit *self, struct job_results *results)
{
	const struct keeping *keeping = &self->step->keeping;
	const struct cuda_entries *closed = &self->batch->closed;
	size_t size = closed->count * keeping_value_size(keeping);
	if (size < LEAST_LOAN || !windows_are_panes(keeping) ||
	    !cuda_loans_take(&self->gpu->loans, size, results))
		return cudaSuccess;
	results->count = closed->count * keeping->cells;
	const struct table_work work = {.from = closed->labels.memory,
					.to = closed->values.memory,
					.words = (uint32_t)keeping->label_words,
					.bounds = windows_bounds(keeping),
					.span = windows_span(&self->batch->pass, self->group)};
	CUDA_TRY(cuda_table_run(TABLE_BOUND, &work, results->count, self->batch->stream));
	CUDA_TRY(cudaMemcpyAsync(results->data, closed->values.memory, size, cudaMemcpyDeviceToHost,
				 self->batch->stream));
	return cuda_wait(self->batch);
}

static cudaError_t emit_windows(const struct visit *self, int64_t closed_before)
{
	struct windows *windows = self->store->windows;
	struct job_results results = {0};
	struct entries closed = entries_empty(&self->step->keeping);
	cudaError_t status = lend_results(self, &results);
	if (status == cudaSuccess && results.loan == NULL)
		status = cuda_entries_download(&self->batch->closed, self->batch, &closed);
	if (status == cudaSuccess &&
	    !(results.loan != NULL
		      ? windows_emit_results(windows, &self->batch->pass, &results)
		      : windows_emit(windows, &self->batch->pass, &closed, closed_before)))
		status = cudaErrorLaunchFailure;
	job_results_release(&results);
	entries_finish(&closed);
	return status;
}

static cudaError_t leave_store(const struct visit *self)
{
	struct cuda_batch *batch = self->batch;
	struct store *store = self->store;
	struct store_outcome outcome = store_advance(store, &batch->pass, self->group);
	batch->closed.count = 0;
	if (outcome.closes)
		CUDA_TRY(cuda_store_remove(self->gpu, batch, outcome.close_before, &batch->closed));
	if (outcome.forget_at != NO_TIME)
		CUDA_TRY(cuda_store_remove(self->gpu, batch, outcome.forget_at, NULL));
	if (outcome.image != NULL)
		CUDA_TRY(cuda_store_download(self->gpu, batch, &outcome.image->open));
	store->gauges.entries = self->gpu->work.live;
	CUDA_TRY(cudaEventRecord(self->gpu->written, batch->stream));
	turn_give(&store->turn);
	return store->windows != NULL ? emit_windows(self, outcome.close_before) : cudaSuccess;
}

static cudaError_t read_on_cpu(const struct visit *self)
{
	struct cuda_batch *batch = self->batch;
	CUDA_TRY(cuda_bring_to_host(batch, batch->pass.plan->groups[self->group].source));
	cpu_keeping_read(&batch->cpu, &batch->pass, self->group);
	return cudaSuccess;
}

cudaError_t cuda_keeping_run(struct cuda_batch *batch, const struct cuda_kernel *kernel,
			     size_t group, struct kernel_launch *launch, bool *on_gpu)
{
	struct pass *pass = &batch->pass;
	struct store *store = pass->order->stores[group];
	const struct visit self = {batch,
				   kernel,
				   group,
				   pass_count(pass, pass->calls[group].starts),
				   pass->plan->groups[group].steps[0],
				   store,
				   store->gpu,
				   launch};
	/* A guess, which keeps the download out of the turn. */
	bool has_read = store->gauges.cpu_reason != CPU_NO_REASON;
	if (has_read)
		CUDA_TRY(read_on_cpu(&self));
	CUDA_IN_ORDER(turn_take(&store->turn, pass->ticket));
	if (store->on_gpu)
		CUDA_TRY(cudaStreamWaitEvent(batch->stream, self.gpu->written, 0));
	CUDA_TRY(choose_place(&self));
	if (store->on_gpu && self.count > 0)
		CUDA_TRY(make_calls(&self));
	*on_gpu = store->on_gpu && store->windows == NULL;
	if (store->on_gpu)
		return leave_store(&self);
	if (!has_read)
		CUDA_TRY(read_on_cpu(&self));
	CUDA_IN_ORDER(cpu_keeping_run(&batch->cpu, pass, group));
	return cudaSuccess;
}
