#include "compile/plan.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "compile/transform.h"

/* A larger record would not stay in a GPU thread's registers. */
#define MAX_FUSED_BYTES 256
#define KEEPING_BYTES 32 /* About what a step that keeps something needs for each record. */
#define TICKS_PER_LENGTH 10
#define MAX_BYTES_OF_ONE_RECORD GIB

struct planner {
	struct plan *plan;
	const struct step *steps;
	size_t step_count;
	const struct stream_ref *taps;
	struct error *error;
};

const struct layout *plan_sole_array(const struct layout *layout)
{
	if (layout->kind == LAYOUT_STRUCT && layout->field_count == 1 &&
	    layout->fields[0].type->size == layout->size)
		layout = layout->fields[0].type;
	return layout->kind == LAYOUT_ARRAY ? layout : NULL;
}

static bool is_same(const struct layout *left, const struct layout *right)
{
	struct error ignored;
	return layout_check_same(left, right, "", &ignored) == 0;
}

static bool is_array_of(const struct layout *whole, const struct layout *item)
{
	for (const struct layout *at = plan_sole_array(whole); at != NULL; at = at->element) {
		if (is_same(at, item))
			return true;
	}
	return false;
}

static int check_fit(const struct planner *planner, const struct step *step,
		     const struct layout *given)
{
	if (step->form == STEP_FFT || is_same(given, step->in) || is_array_of(step->in, given) ||
	    is_array_of(given, step->in))
		return 0;
	char *source = step->from.step == FROM_INPUT
			       ? memory_strdup("the input")
			       : memory_printf("step %s%s", planner->steps[step->from.step].name,
					       step->from.filtered ? ".filtered" : "");
	char *theirs = layout_spell(given);
	char *ours = layout_spell(step->in);
	struct error difference;
	layout_check_same(given, step->in, "in", &difference);
	bool both_structs = given->field_count > 0 && step->in->field_count > 0;
	error_format(planner->error,
		     "%s: step %s takes %s, but %s gives %s; let it take that, a struct of one "
		     "array of that or, if that is one array, its element%s%s",
		     step->place, step->name, ours, source, theirs,
		     both_structs ? ". Between the two, " : "",
		     both_structs ? difference.text : "");
	free(ours);
	free(theirs);
	free(source);
	return -EINVAL;
}

static bool is_same_ref(struct stream_ref ref, struct stream_ref other)
{
	return ref.step == other.step && ref.filtered == other.filtered;
}

static struct stream_ref ref_to(const struct planner *planner, const struct step *step,
				bool filtered)
{
	return (struct stream_ref){(int)(step - planner->steps), filtered};
}

static size_t find_tap(const struct planner *planner, struct stream_ref ref)
{
	for (size_t tap = 0; tap < planner->plan->tap_count; tap++) {
		if (is_same_ref(planner->taps[tap], ref))
			return tap;
	}
	return PLAN_NONE;
}

/* Steps and outputs. *reader is one of the steps, if there is any. */
static size_t count_readers(const struct planner *planner, struct stream_ref ref,
			    const struct step **reader)
{
	size_t count = find_tap(planner, ref) != PLAN_NONE;
	for (size_t i = 0; i < planner->step_count; i++) {
		if (is_same_ref(planner->steps[i].from, ref)) {
			*reader = &planner->steps[i];
			count++;
		}
	}
	return count;
}

static bool is_filtered_read(const struct planner *planner, const struct step *step)
{
	const struct step *reader = NULL;
	return count_readers(planner, ref_to(planner, step, true), &reader) > 0;
}

static bool is_plain(const struct step *step)
{
	return (step->form == STEP_RECORD || step->form == STEP_FILTER) &&
	       step->keeping.kind == KEEPS_NOTHING;
}

/* The step that can join the end of the group, or NULL. */
static const struct step *find_follower(const struct planner *planner, const struct group *group)
{
	const struct step *last = group->steps[group->step_count - 1];
	const struct step *next = NULL;
	if (count_readers(planner, ref_to(planner, last, false), &next) != 1 || next == NULL)
		return NULL;
	bool one_for_one = next->each == 1 && next->history == 0 && next->stride == 1 &&
			   is_same(last->out, next->in);
	/* A group has one flag for each call, and counts positions before any is filtered out. */
	bool tells_filters_apart =
		is_filtered_read(planner, next) ||
		(next->form == STEP_FILTER && is_filtered_read(planner, group->steps[0]));
	bool fits = is_plain(last) && is_plain(next) && last->on_cpu == next->on_cpu &&
		    last->out->size <= MAX_FUSED_BYTES && one_for_one && !tells_filters_apart &&
		    !(next->takes_position && group->filters);
	return fits ? next : NULL;
}

static void fuse(const struct planner *planner, struct group *group, const struct step *step)
{
	for (; step != NULL; step = find_follower(planner, group)) {
		char *name = group->name == NULL ? memory_strdup(step->name)
						 : memory_printf("%s+%s", group->name, step->name);
		free(group->name);
		group->name = name;
		group->steps[group->step_count++] = step;
		group->filters |= step->form == STEP_FILTER || (step->keeping.kind == KEEPS_STATE &&
								step->keeping.key_count > 0);
		group->widest = MAX(group->widest, step->out->size);
	}
}

static bool has_lasting_windows(const struct step *step)
{
	return keeping_has_windows(&step->keeping) && step->keeping.timing.source != TIME_MESSAGE;
}

static void note_ticks(struct plan *plan, const struct keeping *keeping)
{
	uint64_t length = keeping->timing.source == TIME_CLOCK ? (uint64_t)keeping->timing.slide
							       : keeping->idle;
	uint64_t tick = MAX(NS_PER_MS, MIN(length / TICKS_PER_LENGTH, 100 * NS_PER_MS));
	if (length > 0)
		plan->tick = plan->tick > 0 ? MIN(plan->tick, tick) : tick;
}

static void note_needs(struct plan *plan, const struct group *group)
{
	const struct step *first = group->steps[0];
	struct stream *source = &plan->streams[group->source];
	*(first->on_cpu ? &source->read_on_cpu : &source->read_on_gpu) = true;
	plan->gpu_groups += !first->on_cpu;
	plan->keeps |= first->keeping.kind != KEEPS_NOTHING;
	note_ticks(plan, &first->keeping);
	size_t tail = (first->history + plan_regroups(plan, group)) * first->in->size;
	source->tail_room = MAX(source->tail_room, roundup(tail, TRANSFORM_MAX_ALIGN));
	for (size_t i = 0; i < group->step_count; i++) {
		const struct step *step = group->steps[i];
		const char *what = step->keeping.kind == KEEPS_STATE ? "has a state"
				   : has_lasting_windows(step)       ? "has a window"
				   : step->history > 0               ? "has a history"
				   : step->stride > 1                ? "has a stride"
				   : step->takes_position            ? "takes n"
				   : plan_regroups(plan, group)      ? "regroups records"
								     : NULL;
		source->ordered |= what != NULL || step->keeping.kind != KEEPS_NOTHING;
		if (what != NULL && plan->remembering == NULL) {
			plan->remembering = step;
			plan->remembered = what;
		}
	}
}

static int check_turned_down(const struct planner *planner, const struct step *step)
{
	if (step->form != STEP_FILTER)
		return error_set(
			planner->error, EINVAL,
			"%s: there is no %s.filtered, because step %s is no filter; let it "
			"return bool, or write 'from = %s'",
			step->place, step->name, step->name, step->name);
	if (step->each > 1)
		return error_set(planner->error, EINVAL,
				 "%s: there is no %s.filtered, because with each the step may keep "
				 "a part of a record; filter in a step of its own",
				 step->place, step->name);
	return 0;
}

static int check_size(const struct planner *planner, const struct group *group)
{
	const struct step *first = group->steps[0];
	size_t calls = plan_most_called(planner->plan, group, 1) * first->each;
	size_t size = first->keeping.kind == KEEPS_BINS ? first->keeping.mark_size : group->widest;
	if (calls <= MAX_BYTES_OF_ONE_RECORD / size)
		return 0;
	return error_set(planner->error, EINVAL,
			 "%s: by step %s one record of the input has become %zu of %zu bytes, and "
			 "the limit is %s; lower each, or send smaller records",
			 first->place, group->name, calls, size,
			 text_size(MAX_BYTES_OF_ONE_RECORD).text);
}

static int add_stream(const struct planner *planner, struct stream_ref ref, struct stream stream);

static int add_group(const struct planner *planner, const struct step *first, size_t source)
{
	struct plan *plan = planner->plan;
	const struct stream *given = &plan->streams[source];
	size_t index = plan->group_count++;
	struct group *group = &plan->groups[index];
	*group = (struct group){.source = source, .turned_down = PLAN_NONE};
	fuse(planner, group, first);
	int rc = check_fit(planner, first, given->layout);
	if (rc == 0)
		rc = check_size(planner, group);
	if (rc == 0 && is_filtered_read(planner, first))
		rc = check_turned_down(planner, first);
	if (rc == 0 && first->keeping.timing.source == TIME_MESSAGE && given->root != PLAN_INPUT)
		rc = error_set(planner->error, EINVAL,
			       "%s: step %s has window = message, but comes after another window, "
			       "whose results belong to no message; count records instead",
			       first->place, first->name);
	if (rc != 0)
		return rc;
	note_needs(plan, group);

	const struct step *last = group->steps[group->step_count - 1];
	struct stream out = {.layout = last->out,
			     .producer = index,
			     .root = given->root,
			     .grows = given->grows || has_lasting_windows(first)};
	if (keeping_has_windows(&first->keeping))
		out.root = plan->stream_count;
	else if (!group->filters && first->stride == 1 && !plan_regroups(plan, group))
		out.ratio = given->ratio * given->size / first->in->size * first->each;
	group->out = plan->stream_count;
	rc = add_stream(planner, ref_to(planner, last, false), out);
	if (rc != 0 || !is_filtered_read(planner, first))
		return rc;
	group->turned_down = plan->stream_count;
	return add_stream(planner, ref_to(planner, first, true),
			  (struct stream){.layout = first->in,
					  .producer = index,
					  .root = given->root,
					  .grows = given->grows});
}

/* And all that comes of it. */
static int add_stream(const struct planner *planner, struct stream_ref ref, struct stream stream)
{
	struct plan *plan = planner->plan;
	size_t index = plan->stream_count++;
	stream.size = stream.layout->size;
	stream.tap = find_tap(planner, ref);
	stream.ordered = stream.tap != PLAN_NONE && stream.ratio == 0;
	plan->streams[index] = stream;
	if (stream.tap != PLAN_NONE)
		plan->taps[stream.tap] = index;
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < planner->step_count; i++) {
		if (is_same_ref(planner->steps[i].from, ref))
			rc = add_group(planner, &planner->steps[i], index);
	}
	return rc;
}

int plan_init(struct plan *plan, const struct step *steps, size_t step_count,
	      const struct transform_settings *settings, struct error *error)
{
	/* A lone function runs even if no output takes its results. */
	static const struct stream_ref lone = {0};
	const struct planner planner = {plan, steps, step_count,
					settings->tap_count > 0 ? settings->taps : &lone, error};
	plan->tap_count = MAX(settings->tap_count, 1);
	const struct step *first = steps;
	while (first->from.step != FROM_INPUT)
		first++;
	const struct layout *input = first->form == STEP_FFT ? first->out : first->in;
	int rc = add_stream(&planner, first->from,
			    (struct stream){.layout = input, .producer = PLAN_NONE, .ratio = 1});
	if (rc != 0)
		return rc;
	plan->record_bytes = plan_record_bytes(plan, PLAN_INPUT);
	plan->is_simple = !plan->keeps && plan->group_count == 1 && !plan->groups[0].filters &&
			  plan->remembering == NULL && first->form != STEP_FFT;
	return rc;
}

void plan_finish(struct plan *plan)
{
	for (size_t i = 0; i < plan->group_count; i++)
		free(plan->groups[i].name);
}

size_t plan_most_called(const struct plan *plan, const struct group *group, size_t records)
{
	size_t bytes = plan_most(plan, group->source, records) * plan->streams[group->source].size;
	return howmany(howmany(bytes, group->steps[0]->in->size), group->steps[0]->stride);
}

size_t plan_most(const struct plan *plan, size_t stream, size_t records)
{
	const struct stream *which = &plan->streams[stream];
	if (which->ratio > 0)
		return records * which->ratio;
	if (which->root == stream)
		return records;
	const struct group *group = &plan->groups[which->producer];
	return plan_most_called(plan, group, records) * group->steps[0]->each;
}

size_t plan_most_of_message(const struct plan *plan, size_t stream, size_t records)
{
	size_t root = plan->streams[stream].root;
	if (plan->streams[stream].grows)
		return 0;
	if (root != PLAN_INPUT) {
		const struct group *window = &plan->groups[plan->streams[root].producer];
		const struct keeping *keeping = &window->steps[0]->keeping;
		records = MIN(plan_most_called(plan, window, records), keeping->max_keys) *
			  keeping->cells;
	}
	return plan_most(plan, stream, records);
}

/* What a step that keeps something needs for each record that it is called on. A message holds the
 * results of all the windows that it closes, whose size is known if they count records without a
 * key. */
static double keeping_bytes(const struct step *step)
{
	const struct keeping *keeping = &step->keeping;
	double scratch = (double)MAX(KEEPING_BYTES, step->each * keeping->mark_size);
	if (keeping->timing.source != TIME_RECORDS || keeping->key_count > 0)
		return scratch;
	double called = MAX((double)keeping->timing.slide / (double)step->stride, 1);
	return MAX(scratch, (double)keeping_value_size(keeping) / called);
}

/* Over many records, so that regrouping does not round it up. */
size_t plan_record_bytes(const struct plan *plan, size_t root)
{
	size_t most = 0;
	for (size_t i = 0; i < plan->stream_count; i++) {
		if (plan->streams[i].root == root)
			most = MAX(most, plan_most(plan, i, GIB) * plan->streams[i].size);
	}
	for (size_t i = 0; i < plan->group_count; i++) {
		const struct step *step = plan->groups[i].steps[0];
		if (plan_root_of(plan, i) != root || step->keeping.kind == KEEPS_NOTHING)
			continue;
		double called = (double)plan_most_called(plan, &plan->groups[i], GIB);
		most = MAX(most, (size_t)MIN(called * keeping_bytes(step), 0x1p62));
	}
	return howmany(most, GIB);
}
