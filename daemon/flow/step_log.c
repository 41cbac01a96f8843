#include "flow/step_log.h"

#include <inttypes.h>

enum drop_reason step_log_reason(enum step_drop drop)
{
	static const enum drop_reason reasons[STEP_DROP_COUNT] = {
		[STEP_DROP_LATE] = DROP_LATE,
		[STEP_DROP_BAD_TIME] = DROP_BAD_TIME,
		[STEP_DROP_TOO_MANY_KEYS] = DROP_TOO_MANY_KEYS,
	};
	return reasons[drop];
}

static void log_drop(struct log_limit *limit, const struct step *step, enum step_drop drop,
		     uint64_t count, const struct store_gauges *gauges)
{
	const struct keeping *keeping = &step->keeping;
	if (drop == STEP_DROP_LATE)
		log_limited(limit,
			    "step %s dropped %" PRIu64
			    " records as late: their windows had closed, "
			    "with %s at %.19Lg; see lateness and max_jump in [step.%s]",
			    step->name, count, keeping->time.path,
			    timing_value(&keeping->timing, gauges->latest), step->name);
	else if (drop == STEP_DROP_BAD_TIME)
		log_limited(limit,
			    "step %s dropped %" PRIu64 " records whose %s is NaN or out of range",
			    step->name, count, keeping->time.path);
	else
		log_limited(limit,
			    "step %s dropped %" PRIu64
			    " records as too_many_keys: it has %zu; raise "
			    "step.%s.max_keys",
			    step->name, count, keeping->max_keys, step->name);
}

static void review_group(struct step_log_group *logged, const struct step *step,
			 const struct group_stats *stats, const struct store_gauges *gauges)
{
	for (size_t drop = 0; drop < STEP_DROP_COUNT; drop++) {
		if (stats->dropped[drop] > logged->dropped[drop])
			log_drop(&logged->drop_logs[drop], step, drop,
				 stats->dropped[drop] - logged->dropped[drop], gauges);
		logged->dropped[drop] = stats->dropped[drop];
	}
	if (stats->wild_times > logged->wild_times)
		log_limited(&logged->wild_log,
			    "step %s met %" PRIu64
			    " wild values of %s, which are no time or are more "
			    "than max_jump ahead of both neighbours; they do not move its time on",
			    step->name, stats->wild_times - logged->wild_times,
			    step->keeping.time.path);
	logged->wild_times = stats->wild_times;
	int reason = gauges->cpu_reason;
	if (reason != logged->cpu_reason && reason != CPU_NO_REASON)
		log_info("step %s runs on the CPU for now: %s", step->name,
			 store_describe_reason(reason));
	logged->cpu_reason = reason;
}

void step_log_review(struct step_log *log, const struct engine *engine)
{
	const struct plan *plan = &engine_transform(engine)->plan;
	for (size_t i = 0; plan->keeps && i < plan->group_count; i++) {
		const struct store_gauges *gauges = engine_gauges(engine, i);
		if (gauges != NULL)
			review_group(&log->groups[i], plan->groups[i].steps[0],
				     &engine_stats(engine)->groups[i], gauges);
	}
}

void step_log_end_input(struct step_log *log, const struct engine *engine)
{
	const struct plan *plan = &engine_transform(engine)->plan;
	log->input_ended = true;
	for (size_t group = 0; group < plan->group_count; group++) {
		size_t records = engine_incomplete_records(engine, group);
		if (records > 0)
			log_warning("dropped %zu records: the input ended before they made a whole "
				    "one for "
				    "step %s",
				    records, plan->groups[group].steps[0]->name);
	}
}

void step_log_count(const struct step_log *log, const struct engine *engine, size_t stream,
		    struct output_counters *counters)
{
	const struct plan *plan = &engine_transform(engine)->plan;
	bool is_before_window = false; /* Whose results tell only of the filters after it. */
	for (size_t group; stream != PLAN_INPUT; stream = plan->groups[group].source) {
		group = plan->streams[stream].producer;
		const struct group_stats *stats = &engine_stats(engine)->groups[group];
		if (is_before_window)
			counters->records_filtered += stream == plan->groups[group].out
							      ? stats->records_filtered
							      : stats->records_out;
		is_before_window |= plan->streams[stream].root == stream;
		for (size_t drop = 0; drop < STEP_DROP_COUNT; drop++)
			counters->dropped[step_log_reason(drop)] += stats->dropped[drop];
		if (log->input_ended)
			counters->dropped[DROP_INCOMPLETE_GROUP] +=
				engine_incomplete_records(engine, group);
	}
}

struct short_text step_log_spell_drops(const struct engine *engine)
{
	struct group_stats all = {0};
	for (size_t i = 0; i < engine_transform(engine)->plan.group_count; i++) {
		const struct group_stats *stats = &engine_stats(engine)->groups[i];
		for (size_t drop = 0; drop < STEP_DROP_COUNT; drop++)
			all.dropped[drop] += stats->dropped[drop];
		all.wild_times += stats->wild_times;
	}
	struct short_text text = {""};
	FILE *out = fmemopen(text.text, sizeof(text.text) - 1, "w");
	REQUIRE(out != NULL);
	for (size_t drop = 0; drop < STEP_DROP_COUNT; drop++) {
		if (all.dropped[drop] > 0)
			fprintf(out, "%s%" PRIu64 " dropped as %s", ftell(out) > 0 ? ", " : "",
				all.dropped[drop], counters_drop_name(step_log_reason(drop)));
	}
	if (all.wild_times > 0)
		fprintf(out, "%s%" PRIu64 " wild time%s", ftell(out) > 0 ? ", " : "",
			all.wild_times, all.wild_times == 1 ? "" : "s");
	fclose(out);
	return text;
}
