#include "engine/state/windows.h"

#include <stdlib.h>

#include "base/memory.h"
#include "engine/cpu/cpu_worker.h"
#include "engine/state/sliding.h"

struct windows {
	struct turn turn;
	size_t group;
	struct sliding sliding;
	uint64_t message_start; /* The position at which the unfinished message began. */
	struct cpu_worker worker;
	uint64_t ticket; /* For the worker's next pass. */
	/* Stands in for the job that the results go to, whose parameters and faults are not theirs.
	 */
	struct job carrier;
};

/* One pass's work. */
struct emission {
	struct windows *windows;
	const struct pass *pass;
	const struct step *step;
	struct job *job;
};

struct windows *windows_create(const struct transform *transform, size_t group, struct order *order)
{
	struct windows *windows = memory_aligned(alignof(struct windows), sizeof(*windows));
	*windows = (struct windows){.group = group, .sliding = SLIDING_START};
	turn_init(&windows->turn);
	if (cpu_worker_init(&windows->worker, transform, order, transform->plan.groups[group].out))
		return windows;
	windows_destroy(windows);
	return NULL;
}

void windows_destroy(struct windows *windows)
{
	if (windows == NULL)
		return;
	cpu_worker_finish(&windows->worker);
	sliding_finish(&windows->sliding);
	turn_finish(&windows->turn);
	free(windows);
}

void windows_break(struct windows *windows)
{
	turn_break(&windows->turn);
}

void windows_restore(struct windows *windows, const struct store_image *image)
{
	sliding_add(&windows->sliding, &image->closed);
	windows->sliding.next = image->next_window;
}

static void write_bound(const struct named_field *bound, layout_number value, unsigned char *cells,
			size_t count, size_t cell_size)
{
	if (bound->path == NULL)
		return;
	const struct layout *type = bound->place.type;
	int64_t bits = 0; /* Little-endian, so a narrower type is its first bytes. */
	if (type->kind != LAYOUT_FLOAT)
		bits = (int64_t)value;
	else
		layout_write(&(struct layout_field){.type = bound->place.type}, &bits, value);
	for (unsigned char *at = cells + bound->place.offset; count-- > 0; at += cell_size) {
		if (type->size == sizeof(bits))
			memcpy(at, &bits, sizeof(bits));
		else
			memcpy(at, &bits, type->size);
	}
}

static void write_bounds(const struct keeping *keeping, layout_number start, layout_number end,
			 unsigned char *values, size_t count)
{
	write_bound(&keeping->window_start, start, values, count * keeping->cells,
		    keeping->cell_size);
	write_bound(&keeping->window_end, end, values, count * keeping->cells, keeping->cell_size);
}

static layout_number start_of(const struct timing *timing, int64_t pane)
{
	if (timing->is_float)
		return (double)pane * timing_to_double(timing->slide);
	return (layout_number)pane * timing->slide;
}

/* For the window that ends with a pane. */
static void write_times(const struct emission *self, int64_t pane, unsigned char *values,
			size_t count)
{
	const struct keeping *keeping = &self->step->keeping;
	if (keeping->timing.source == TIME_NONE)
		write_bounds(keeping, 0, self->pass->calls[self->windows->group].end, values,
			     count);
	else
		write_bounds(keeping,
			     start_of(&keeping->timing, pane + 1 - (int64_t)keeping->slides),
			     start_of(&keeping->timing, pane + 1), values, count);
}

static bool run_piece(const struct emission *self, const unsigned char *records, size_t count,
		      enum job_event event)
{
	struct windows *windows = self->windows;
	pass_begin_after_window(&windows->worker.pass, self->pass, windows->ticket++,
				(struct slice){self->job, 0, count}, event);
	size_t before[PLAN_MAX_TAPS];
	for (size_t tap = 0; tap < PLAN_MAX_TAPS; tap++)
		before[tap] = windows->carrier.results[tap].count;
	bool in_order = cpu_worker_run(&windows->worker, records);
	/* A crash costs the piece, and is told through the message at whose end it came. */
	int fault = atomic_exchange(&windows->carrier.fault, 0);
	for (size_t tap = 0; fault != 0 && tap < PLAN_MAX_TAPS; tap++)
		windows->carrier.results[tap].count = before[tap];
	if (fault != 0)
		job_fail(self->pass->slices[self->pass->slice_count - 1].job, fault,
			 windows->carrier.faulty_step);
	return in_order;
}

static bool send_values(const struct emission *self, const unsigned char *values, size_t count)
{
	const struct keeping *keeping = &self->step->keeping;
	size_t records = count * keeping->cells;
	self->pass->batch->groups[self->windows->group].records_out += records;
	bool in_order = true;
	for (size_t done = 0, now; in_order && done < records; done += now) {
		now = MIN(records - done, self->windows->worker.most_records);
		in_order = run_piece(self, values + done * keeping->cell_size, now, EVENT_NONE);
	}
	return in_order;
}

/* Where no step reads them, the values become the results as they lie. */
static bool send_entries(const struct emission *self, struct entries *entries)
{
	const struct plan *plan = self->pass->plan;
	const struct stream *out = &plan->streams[plan->groups[self->windows->group].out];
	if (out->read_on_cpu || entries->count == 0)
		return send_values(self, entries->values, entries->count);
	struct job_results results = {entries->values, entries->count * self->step->keeping.cells,
				      0};
	self->pass->batch->groups[self->windows->group].records_out += results.count;
	job_results_append(&self->job->results[out->tap], &results, out->size);
	entries->values = NULL;
	return true;
}

static size_t end_of_pane(const struct entries *entries, size_t first)
{
	size_t end = first;
	while (end < entries->count && entries_time(entries, end) == entries_time(entries, first))
		end++;
	return end;
}

static bool emit_panes(const struct emission *self, struct entries *closed)
{
	for (size_t first = 0, end; first < closed->count; first = end) {
		end = end_of_pane(closed, first);
		write_times(self, entries_time(closed, first), entries_value(closed, first),
			    end - first);
	}
	return send_entries(self, closed);
}

static bool emit_slides(const struct emission *self, const struct entries *closed, int64_t before)
{
	struct sliding *sliding = &self->windows->sliding;
	sliding_add(sliding, closed);
	bool in_order = true;
	for (int64_t pane; in_order && sliding_find(sliding, self->step, before, &pane);) {
		struct entries window;
		enum guard_result result = sliding_merge(sliding, self->step, pane, &window);
		if (result == GUARD_OK) {
			write_times(self, pane, window.values, window.count);
			in_order = send_entries(self, &window);
		} else {
			job_fail(self->pass->slices[self->pass->slice_count - 1].job, (int)result,
				 (size_t)(self->step - self->job->version->transform->steps));
		}
		entries_finish(&window);
	}
	if (self->pass->event == EVENT_SAVE)
		sliding_copy(sliding, &self->pass->image->stores[self->windows->group]);
	return in_order;
}

static bool emit_messages(struct emission *self, struct entries *closed)
{
	const struct pass *pass = self->pass;
	size_t group = self->windows->group;
	size_t first = 0;
	for (size_t i = 0; i < pass->slice_count; i++) {
		const struct slice *slice = &pass->slices[i];
		if (slice->first == 0)
			self->windows->message_start = pass_position_at(pass, group, i);
		if (first == closed->count ||
		    entries_time(closed, first) != (int64_t)slice->job->number)
			continue;
		size_t count = end_of_pane(closed, first) - first;
		write_bounds(&self->step->keeping, self->windows->message_start,
			     pass_position_at(pass, group, i + 1), entries_value(closed, first),
			     count);
		self->job = slice->job;
		if (!send_values(self, entries_value(closed, first), count))
			return false;
		first += count;
	}
	return true;
}

bool windows_emit(struct windows *windows, const struct pass *pass, struct entries *closed,
		  int64_t closed_before)
{
	const struct plan *plan = pass->plan;
	struct job *last = pass->slices[pass->slice_count - 1].job;
	struct emission self = {windows, pass, plan->groups[windows->group].steps[0],
				&windows->carrier};
	bool in_order = turn_take(&windows->turn, pass->ticket);
	if (in_order) {
		windows->carrier.version = last->version;
		windows->carrier.clock = last->clock;
		in_order = self.step->keeping.timing.source == TIME_MESSAGE
				   ? emit_messages(&self, closed)
			   : self.step->keeping.slides > 1
				   ? emit_slides(&self, closed, closed_before)
				   : emit_panes(&self, closed);
	}
	entries_finish(closed);
	if (!in_order || (pass->event != EVENT_NONE && !run_piece(&self, NULL, 0, pass->event)))
		return false;
	for (size_t tap = 0; tap < plan->tap_count; tap++)
		job_results_append(&last->results[tap], &windows->carrier.results[tap],
				   plan->streams[plan->taps[tap]].size);
	turn_give(&windows->turn);
	return true;
}
