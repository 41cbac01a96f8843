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

static struct bound_field describe_bound(const struct named_field *bound)
{
	if (bound->path == NULL)
		return (struct bound_field){0};
	const struct layout *type = bound->place.type;
	return (struct bound_field){bound->place.offset, type->size, type->kind == LAYOUT_FLOAT};
}

struct window_bounds windows_bounds(const struct keeping *keeping)
{
	const struct timing *timing = &keeping->timing;
	bool by_position = timing->source == TIME_NONE || timing->source == TIME_MESSAGE;
	return (struct window_bounds){describe_bound(&keeping->window_start),
				      describe_bound(&keeping->window_end),
				      by_position ? 1 : timing->slide,
				      timing->is_float,
				      keeping->cells,
				      keeping->cell_size};
}

int64_t windows_span(const struct pass *pass, size_t group)
{
	bool is_all = pass->plan->groups[group].steps[0]->keeping.timing.source == TIME_NONE;
	return is_all ? (int64_t)pass->calls[group].end : 1;
}

static void write_bounds(const struct keeping *keeping, int64_t first, int64_t end,
			 unsigned char *values, size_t count)
{
	const struct window_bounds bounds = windows_bounds(keeping);
	for (size_t i = 0; i < count * bounds.cells; i++)
		window_bounds_write(&bounds, first, end, values + i * bounds.cell_size);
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

static bool send_records(const struct emission *self, const unsigned char *records, size_t count)
{
	self->pass->batch->groups[self->windows->group].records_out += count;
	bool in_order = true;
	for (size_t done = 0, now; in_order && done < count; done += now) {
		now = MIN(count - done, self->windows->worker.most_records);
		in_order = run_piece(self, records + done * self->step->keeping.cell_size, now,
				     EVENT_NONE);
	}
	return in_order;
}

/* Where no step reads them, they go on as they lie, and are taken. */
static bool send_results(const struct emission *self, struct job_results *results)
{
	const struct plan *plan = self->pass->plan;
	const struct stream *out = &plan->streams[plan->groups[self->windows->group].out];
	if (out->read_on_cpu || results->count == 0)
		return send_records(self, results->data, results->count);
	self->pass->batch->groups[self->windows->group].records_out += results->count;
	job_results_append(&self->job->results[out->tap], results, out->size);
	return true;
}

static struct job_results take_values(const struct keeping *keeping, struct entries *entries)
{
	struct job_results results = {entries->values, .count = entries->count * keeping->cells};
	/* Outputs may hold it for long, and count only what is in use. */
	if (entries->count < entries->capacity)
		results.data = memory_resize(results.data, results.count, keeping->cell_size);
	entries->values = NULL;
	return results;
}

static bool emit_slides(const struct emission *self, const struct entries *closed, int64_t before)
{
	const struct keeping *keeping = &self->step->keeping;
	struct sliding *sliding = &self->windows->sliding;
	sliding_add(sliding, closed);
	bool in_order = true;
	for (int64_t pane; in_order && sliding_find(sliding, self->step, before, &pane);) {
		struct entries window;
		enum guard_result result = sliding_merge(sliding, self->step, pane, &window);
		if (result == GUARD_OK) {
			write_bounds(keeping, pane + 1 - (int64_t)keeping->slides, pane + 1,
				     window.values, window.count);
			struct job_results results = take_values(keeping, &window);
			in_order = send_results(self, &results);
			job_results_release(&results);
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
		size_t count = entries_end_of_pane(closed, first) - first;
		write_bounds(&self->step->keeping, (int64_t)self->windows->message_start,
			     (int64_t)pass_position_at(pass, group, i + 1),
			     entries_value(closed, first), count);
		self->job = slice->job;
		if (!send_records(self, entries_value(closed, first),
				  count * self->step->keeping.cells))
			return false;
		first += count;
	}
	return true;
}

static bool begin(struct emission *self, struct windows *windows, const struct pass *pass)
{
	*self = (struct emission){windows, pass, pass->plan->groups[windows->group].steps[0],
				  &windows->carrier};
	if (!turn_take(&windows->turn, pass->ticket))
		return false;
	const struct job *last = pass->slices[pass->slice_count - 1].job;
	windows->carrier.version = last->version;
	windows->carrier.clock = last->clock;
	return true;
}

static bool end(const struct emission *self)
{
	const struct pass *pass = self->pass;
	if (pass->event != EVENT_NONE && !run_piece(self, NULL, 0, pass->event))
		return false;
	struct job *last = pass->slices[pass->slice_count - 1].job;
	for (size_t tap = 0; tap < pass->plan->tap_count; tap++)
		job_results_append(&last->results[tap], &self->windows->carrier.results[tap],
				   pass->plan->streams[pass->plan->taps[tap]].size);
	turn_give(&self->windows->turn);
	return true;
}

bool windows_emit_results(struct windows *windows, const struct pass *pass,
			  struct job_results *results)
{
	struct emission self;
	bool in_order = begin(&self, windows, pass) && send_results(&self, results) && end(&self);
	job_results_release(results);
	return in_order;
}

static bool emit_panes(struct windows *windows, const struct pass *pass, struct entries *closed)
{
	const struct keeping *keeping = &pass->plan->groups[windows->group].steps[0]->keeping;
	for (size_t first = 0, last; first < closed->count; first = last) {
		last = entries_end_of_pane(closed, first);
		int64_t pane = entries_time(closed, first);
		write_bounds(keeping, pane, pane + windows_span(pass, windows->group),
			     entries_value(closed, first), last - first);
	}
	struct job_results results = take_values(keeping, closed);
	return windows_emit_results(windows, pass, &results);
}

bool windows_emit(struct windows *windows, const struct pass *pass, struct entries *closed,
		  int64_t closed_before)
{
	const struct keeping *keeping = &pass->plan->groups[windows->group].steps[0]->keeping;
	struct emission self;
	bool in_order =
		windows_are_panes(keeping)
			? emit_panes(windows, pass, closed)
			: begin(&self, windows, pass) &&
				  (keeping->slides > 1 ? emit_slides(&self, closed, closed_before)
						       : emit_messages(&self, closed)) &&
				  end(&self);
	entries_finish(closed);
	return in_order;
}
